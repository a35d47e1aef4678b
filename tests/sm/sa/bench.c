/*
 * How fast the SA answers path queries, in process, on the lab:
 *
 *	tests/sm/sa/bench [--cpu-clock] [TOPOLOGY]
 *
 * Requests are rdma_cm's, between random hosts. They enter where the transport would deliver them,
 * and replies are taken where it would send them.
 *
 * Latency is measured while a change of engine plans and writes every route afresh. Requests arrive
 * at a steady rate in real time, and plans run on their own threads, as in the daemon. The lab's
 * own work shares the loop, and counts against the SA. --cpu-clock counts only the time in which
 * the loop has a core, for a machine that is busy with other work.
 */
#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

#include "routing/plan.h"
#include "tests/support/sa_requests.h"
#include "tests/support/testbed.h"

enum {
	THROUGHPUT_REQUESTS = 3000000,
	BATCH = 64,
	ARRIVALS_PER_SECOND = 20000,
	MAX_JOBS = 8,
};

struct host {
	uint64_t guid;
	uint16_t lid;
};

struct bench_worker {
	struct job *job; /* NULL if it is free */
	pthread_t thread;
	atomic_bool finished;
};

static struct {
	struct testbed *bed;
	struct sm *sm;
	struct transport real;
	struct bench_worker workers[MAX_JOBS];
	VEC(struct host) hosts;
	struct rng rng;
	clockid_t clock;

	uint32_t asked, answered, refused;
	bool timing;
	double epoch; /* when request 0 is due */
	VEC(double) latencies;
} bench;

static double seconds(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double due_time(uint64_t request)
{
	return bench.epoch + (double)request / ARRIVALS_PER_SECOND;
}

static int take_reply(struct transport *transport, const struct mad_packet *packet, usec_t timeout,
		      unsigned retries)
{
	if (packet->mad[1] != UMAD_CLASS_SUBN_ADM)
		return bench.real.send(transport, packet, timeout, retries);
	bench.answered++;
	bench.refused += get_be16(packet->mad + 4) != 0;
	if (bench.timing)
		vec_push(&bench.latencies,
			 seconds(bench.clock) - due_time(get_be64(packet->mad + 8)));
	return 0;
}

static void ask(void)
{
	const struct host *from = &bench.hosts.at[rng_below(&bench.rng, bench.hosts.count)];
	const struct host *to = &bench.hosts.at[rng_below(&bench.rng, bench.hosts.count)];
	struct test_request request = path_request(PATH_OF_CM_IPV4, from->guid, to->guid);
	alignas(8) uint8_t mad[MAD_SIZE];
	struct mad_packet packet = { { .qpn = 1, .lid = from->lid }, mad, sizeof(mad), false };

	request.tid = bench.asked++;
	request_encode(&request, mad);
	bench.real.receive(bench.real.context, &packet);
}

static void run_what_is_due(void)
{
	while (lab_step(bench.bed->lab, bench.bed->lab->now))
		continue;
}

static void measure_throughput(void)
{
	double start = seconds(CLOCK_THREAD_CPUTIME_ID);

	while (bench.asked < THROUGHPUT_REQUESTS) {
		for (unsigned i = 0; i < BATCH; i++)
			ask();
		run_what_is_due();
	}
	printf("path_records_per_second %.0f\n",
	       bench.answered / (seconds(CLOCK_THREAD_CPUTIME_ID) - start));
}

static void *work(void *argument)
{
	struct bench_worker *worker = argument;

	worker->job->work(worker->job);
	worker->finished = true;
	return NULL;
}

static void start_job(UNUSED struct env *env, struct job *job)
{
	struct bench_worker *worker = bench.workers;

	while (worker->job)
		if (++worker == bench.workers + MAX_JOBS)
			abort();
	worker->job = job;
	worker->finished = false;
	if (pthread_create(&worker->thread, NULL, work, worker))
		abort();
}

/* Returns whether any is still running. */
static bool finish_jobs(void)
{
	bool busy = false;

	for (struct bench_worker *worker = bench.workers; worker < bench.workers + MAX_JOBS;
	     worker++) {
		struct job *job = worker->job;

		busy |= job != NULL;
		if (!job || !worker->finished)
			continue;
		pthread_join(worker->thread, NULL);
		worker->job = NULL;
		job->done(job);
	}
	return busy;
}

static int compare_doubles(const void *a, const void *b)
{
	return COMPARE(*(const double *)a, *(const double *)b);
}

static void print_latency(const char *name, double share)
{
	printf("reroute_%s_ms %.3f\n", name,
	       1000 * bench.latencies.at[(size_t)(share * (bench.latencies.count - 1))]);
}

/* Virtual time never runs ahead of real time. */
static void run_in_real_time(void)
{
	struct lab *lab = bench.bed->lab;
	usec_t start = lab->now;

	for (bool busy = true; busy || !sm_is_converged(bench.sm); busy = finish_jobs()) {
		double now = seconds(bench.clock);

		while (due_time(bench.asked) <= now)
			ask();
		lab_step(lab, start + (usec_t)((now - bench.epoch) * SECOND));
	}
	run_what_is_due();
}

/* Returns whether any routes moved. */
static bool measure_reroute(void)
{
	struct env *env = bench.sm->env;
	const struct env_ops *virtual = env->ops;
	struct env_ops threaded = *virtual;
	uint64_t writes = bench.sm->stats.lft_writes;
	struct error error;
	struct config *config = config_parse("", "bench", &error);

	threaded.start_job = start_job;
	env->ops = &threaded;
	bench.asked = bench.answered = 0;
	bench.timing = true;
	bench.epoch = seconds(bench.clock);
	sm_reload(bench.sm, config);
	run_in_real_time();
	env->ops = virtual;

	printf("reroute_seconds %.2f\n", seconds(bench.clock) - bench.epoch);
	printf("reroute_lft_writes %" PRIu64 "\n", bench.sm->stats.lft_writes - writes);
	printf("reroute_requests %u\n", bench.asked);
	printf("reroute_unanswered %u\n", bench.asked - bench.answered);
	if (!bench.latencies.count)
		return false;
	vec_sort(&bench.latencies, compare_doubles);
	print_latency("median", 0.5);
	print_latency("p99", 0.99);
	print_latency("worst", 1);
	return bench.sm->stats.lft_writes > writes;
}

int main(int argc, char **argv)
{
	bool cpu_clock = argc > 1 && !strcmp(argv[1], "--cpu-clock");

	setlinebuf(stdout);
	bench.clock = cpu_clock ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC;
	bench.bed = testbed_create(argc > 1 + cpu_clock ? argv[1 + cpu_clock] : "fat3,radix=36", 1);
	bench.bed->with_sa = true;
	bench.bed->lab->allow_credit_loops = true;
	bench.sm = testbed_start(bench.bed, "host0",
				 "[routing]\nengine = minhop\nallow_credit_loops = yes\n")
			   ->sm;
	while (!sm_is_converged(bench.sm))
		lab_step(bench.bed->lab, NEVER);
	vec_foreach(port, &bench.sm->subnet.fabric.ports)
		if (port->lid && port->number)
			*vec_add(&bench.hosts) = (struct host){ port->guid, port->lid };
	bench.real = *bench.sm->transport;
	bench.sm->transport->send = take_reply;

	printf("hosts %u\n", bench.hosts.count);
	measure_throughput();

	bool rerouted = measure_reroute();

	printf("refused %u\n", bench.refused);
	testbed_destroy(bench.bed);
	return bench.refused || bench.asked != bench.answered || !rerouted;
}
