#include "lab/host.h"

#include <errno.h>
#include <stdio.h>

#include "lab/device/kernel.h"
#include "lab/device/wire.h"
#include "util/log.h"

#define DEFAULT_JOB_TIME (2 * MSEC)
#define DATE_AT_START (1700000000 * SECOND)

enum {
	MAX_UNREAD = 200000, /* as in the kernel */
	CLASS_REPLICATION = 0x2f,
	METHOD_SEND = 3,
	SMP_METHODS = 1 << METHOD_GET | 1 << METHOD_SET | 1 << METHOD_TRAP,
	SA_METHODS =
		1 << METHOD_GET | 1 << METHOD_SET | 1 << 0x12 | 1 << 0x13 | 1 << 0x14 | 1 << 0x15,
};

static const struct lab_registration registrations[] = {
	{ { SMP_METHODS }, CLASS_DIRECTED, 1, 0, false },
	{ { SMP_METHODS }, CLASS_SMP, 1, 0, false },
	{ { SA_METHODS }, CLASS_SA, 2, 1, true },
	{ { 0 }, CLASS_PERFORMANCE, 1, 1, false },
	{ { 1 << METHOD_SEND }, CLASS_REPLICATION, 1, 1, false },
};

struct running_job {
	struct timer timer;
	struct job *job;
	LIST_ENTRY(running_job) link;
};

/* The part of a host that tests do not see. */
struct machine {
	struct lab_host host;
	struct transport transport;
	struct lab_file *file; /* NULL while the port is closed */
	struct timer wake;     /* on the lab's clock: when the process next runs */
	usec_t paused_until;
	struct rng rng;
	VEC(struct mad_packet) unread;
	LIST_HEAD(, running_job) jobs;
	VEC(struct job *) abandoned;
};

static struct machine *machine_of(struct env *env)
{
	return container_of(env, struct machine, host.env);
}

static void schedule(struct machine *machine)
{
	struct lab *lab = machine->host.lab;
	usec_t due = machine->unread.count ? 0 : timer_queue_next(&machine->host.env.timers);

	if (due == NEVER)
		timer_cancel(&lab->timers, &machine->wake);
	else
		timer_set(&lab->timers, &machine->wake,
			  MAX(due, MAX(lab->now, machine->paused_until)));
}

static void drop_unread(struct machine *machine)
{
	vec_foreach(packet, &machine->unread)
		free((void *)packet->mad);
	machine->unread.count = 0;
}

static void run(struct timer *timer)
{
	struct machine *machine = container_of(timer, struct machine, wake);

	timer_queue_run(&machine->host.env.timers, machine->host.lab->now);
	for (uint32_t i = 0; i < machine->unread.count && machine->transport.receive; i++)
		machine->transport.receive(machine->transport.context, &machine->unread.at[i]);
	drop_unread(machine);
	schedule(machine);
}

static usec_t host_now(struct env *env)
{
	return machine_of(env)->host.lab->now;
}

static usec_t host_date(struct env *env)
{
	return DATE_AT_START + host_now(env);
}

/* It has its own generator, so that a manager's draws do not change the lab's. */
static void host_random(struct env *env, void *bytes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		((uint8_t *)bytes)[i] = rng_next(&machine_of(env)->rng);
}

static void host_wake_earlier(struct env *env)
{
	schedule(machine_of(env));
}

static void finish_job(struct timer *timer)
{
	struct running_job *running = container_of(timer, struct running_job, timer);
	struct job *job = running->job;

	LIST_REMOVE(running, link);
	free(running);
	job->work(job);
	job->done(job);
}

static void host_start_job(struct env *env, struct job *job)
{
	struct running_job *running = xmalloc(sizeof(*running));

	*running = (struct running_job){ .timer.fire = finish_job, .job = job };
	LIST_INSERT_HEAD(&machine_of(env)->jobs, running, link);
	env_timer_start(env, &running->timer, machine_of(env)->host.job_time);
}

/* Returns when the job would have ended, or 0 if it is not running. */
static usec_t forget_job(struct env *env, struct job *job)
{
	struct running_job *running;

	LIST_FOREACH(running, &machine_of(env)->jobs, link) {
		if (running->job == job) {
			usec_t end = running->timer.deadline;

			env_timer_stop(env, &running->timer);
			LIST_REMOVE(running, link);
			free(running);
			return end;
		}
	}
	return 0;
}

/* A real process has to wait for the work to end, and does nothing else meanwhile. */
static void host_cancel_job(struct env *env, struct job *job)
{
	struct machine *machine = machine_of(env);
	usec_t end = forget_job(env, job);

	machine->paused_until = MAX(machine->paused_until, end);
	schedule(machine);
}

/* The work comes late, so that a sanitizer sees it use anything that the job does not own. */
static void host_abandon_job(struct env *env, struct job *job)
{
	forget_job(env, job);
	vec_push(&machine_of(env)->abandoned, job);
}

static void end_abandoned_jobs(struct machine *machine)
{
	vec_foreach(job, &machine->abandoned) {
		(*job)->work(*job);
		(*job)->discard(*job);
	}
	vec_free(&machine->abandoned);
}

static struct lab_disk_file *find_file(struct lab_host *host, const char *name)
{
	vec_foreach(file, &host->disk)
		if (!strcmp(file->name, name))
			return file;
	return NULL;
}

struct buffer *lab_host_file(struct lab_host *host, const char *name)
{
	struct lab_disk_file *file = find_file(host, name);

	return file ? &file->content : NULL;
}

static void remove_file(struct lab_host *host, const char *name)
{
	struct lab_disk_file *file = find_file(host, name);

	if (!file)
		return;
	free(file->name);
	buffer_free(&file->content);
	vec_remove(&host->disk, file - host->disk.at);
}

void lab_host_wipe_disk(struct lab_host *host)
{
	vec_foreach(file, &host->disk) {
		free(file->name);
		buffer_free(&file->content);
	}
	vec_free(&host->disk);
}

static int host_load(struct env *env, const char *name, struct buffer *content)
{
	const struct buffer *stored = lab_host_file(&machine_of(env)->host, name);

	if (!stored)
		return ENOENT;
	buffer_add(content, buffer_text(stored), stored->length);
	return 0;
}

static int host_save(struct env *env, const char *name, const struct buffer *content)
{
	struct lab_host *host = &machine_of(env)->host;
	struct lab_disk_file file = { 0 };

	if (host->disk_error)
		return host->disk_error;
	remove_file(host, name);
	file.name = xstrdup(name);
	buffer_add(&file.content, buffer_text(content), content->length);
	vec_push(&host->disk, file);
	return 0;
}

static int host_append(struct env *env, const char *name, size_t size, const struct buffer *more)
{
	struct lab_host *host = &machine_of(env)->host;
	struct buffer *file = lab_host_file(host, name);

	if (host->disk_error)
		return host->disk_error;
	if (!file || file->length != size)
		return ESTALE;
	buffer_add(file, more->data, more->length);
	return 0;
}

static void host_log(struct env *env, int level, const char *line)
{
	struct lab_host *host = &machine_of(env)->host;
	const struct fabric *fabric = &host->lab->fabric;

	buffer_printf(&host->log, "%s: %s\n", log_level_name(level), line);
	if (host->echo)
		fprintf(stderr, "%11.6f [%s] %s: %s\n", (double)host->lab->now / SECOND,
			fabric_node_name(fabric, fabric->ports.at[host->port].node).text,
			log_level_name(level), line);
}

static const struct env_ops host_ops = {
	.now = host_now,
	.date = host_date,
	.random = host_random,
	.wake_earlier = host_wake_earlier,
	.start_job = host_start_job,
	.cancel_job = host_cancel_job,
	.abandon_job = host_abandon_job,
	.load = host_load,
	.save = host_save,
	.append = host_append,
	.log = host_log,
};

static void deliver(void *context, UNUSED unsigned agent, const struct mad_packet *packet)
{
	struct machine *machine = context;
	struct mad_packet copy = *packet;

	if (machine->unread.count == MAX_UNREAD)
		return;
	copy.mad = xmemdup(packet->mad, packet->length);
	vec_push(&machine->unread, copy);
	if (machine->unread.count == 1)
		schedule(machine);
}

/* The agents' numbers follow 'registrations'. */
static int send_packet(struct transport *transport, const struct mad_packet *packet, usec_t timeout,
		       unsigned retries)
{
	struct machine *machine = container_of(transport, struct machine, transport);

	for (unsigned agent = 0; machine->file && agent < ARRAY_SIZE(registrations); agent++)
		if (registrations[agent].class == packet->mad[AT_CLASS])
			return lab_file_send(machine->file, agent, packet, timeout, retries);
	return EINVAL;
}

struct lab_host *lab_host_create(struct lab *lab, uint32_t port)
{
	struct machine *machine = xcalloc(1, sizeof(*machine));

	machine->host = (struct lab_host){
		.env.ops = &host_ops, .lab = lab, .port = port, .job_time = DEFAULT_JOB_TIME
	};
	machine->wake.fire = run;
	machine->rng.state = hash_mix(hash_mix(lab->options.seed) + port);
	return &machine->host;
}

struct transport *lab_host_open(struct lab_host *host)
{
	struct machine *machine = machine_of(&host->env);
	unsigned agent;

	if (!lab_issm_take(host->lab, host->port))
		return NULL;
	machine->file = lab_file_open(host->lab, host->port, deliver, machine);
	machine->transport =
		(struct transport){ .port_guid = host->lab->fabric.ports.at[host->port].guid,
				    .send = send_packet };
	for (size_t i = 0; i < ARRAY_SIZE(registrations); i++) {
		if (lab_file_register(machine->file, &registrations[i], &agent)) {
			lab_host_close(host);
			return NULL;
		}
	}
	return &machine->transport;
}

void lab_host_close(struct lab_host *host)
{
	struct machine *machine = machine_of(&host->env);

	if (!machine->file)
		return;
	lab_file_close(machine->file);
	lab_issm_release(host->lab, host->port);
	drop_unread(machine);
	machine->file = NULL;
	machine->paused_until = 0;
}

void lab_host_pause(struct lab_host *host, usec_t duration)
{
	machine_of(&host->env)->paused_until = host->lab->now + duration;
	schedule(machine_of(&host->env));
}

void lab_host_destroy(struct lab_host *host)
{
	struct machine *machine = machine_of(&host->env);

	assert(LIST_EMPTY(&machine->jobs));
	end_abandoned_jobs(machine);
	lab_host_close(host);
	lab_host_wipe_disk(host);
	timer_cancel(&host->lab->timers, &machine->wake);
	timer_queue_free(&host->env.timers);
	buffer_free(&host->log);
	vec_free(&machine->unread);
	free(machine);
}
