#include "sm/control/commands/commands.h"
#include "sm/control/relay.h"

static step_fn *const first_steps[COMMAND_COUNT] = {
	[COMMAND_STATUS] = command_status,
	[COMMAND_NODES] = command_nodes,
	[COMMAND_LINKS] = command_links,
	[COMMAND_PATH] = command_path,
	[COMMAND_HEALTH] = command_health,
	[COMMAND_EVENTS] = command_events,
	[COMMAND_PARTITIONS] = command_partitions,
	[COMMAND_MULTICAST] = command_multicast,
	[COMMAND_QOS] = command_qos,
	[COMMAND_DRAINS] = command_drains,
	[COMMAND_JOBS] = command_jobs,
	[COMMAND_JOB_ADD] = command_job_add,
	[COMMAND_JOB_REMOVE] = command_job_remove,
	[COMMAND_SETTINGS] = command_settings,
	[COMMAND_FORGET] = command_forget,
	[COMMAND_CLEAR] = command_clear,
	[COMMAND_REPLACE] = command_replace,
	[COMMAND_DISPUTES] = command_disputes,
	[COMMAND_VERIFY] = command_verify,
	[COMMAND_TOPOLOGY] = command_topology,
	[COMMAND_METRICS] = command_metrics,
	[COMMAND_RELOAD] = command_reload,
	[COMMAND_DISCARD] = command_discard,
	[COMMAND_RESOLVE] = command_resolve,
	[COMMAND_SWEEP] = command_sweep,
	[COMMAND_HANDOVER] = command_handover,
	[COMMAND_DRAIN] = command_drain,
	[COMMAND_UNDRAIN] = command_undrain,
	[COMMAND_PARTITION_ADD] = command_partition_add,
	[COMMAND_PARTITION_REMOVE] = command_partition_remove,
	[COMMAND_PARTITION_SET] = command_partition_set,
	[COMMAND_PORT_LIST] = command_port_list,
	[COMMAND_PORT_RESET] = command_port_reset,
	[COMMAND_PORT_DISABLE] = command_port_disable,
	[COMMAND_PORT_ENABLE] = command_port_enable,
	[COMMAND_MEMBER_ADD] = command_member_add,
	[COMMAND_MEMBER_REMOVE] = command_member_remove,
};

static void begin(struct call *call)
{
	if (!relay_takes(call, begin))
		first_steps[call->request.command](call);
}

static void dispatch(struct call *call)
{
	struct error error;

	if (request_parse_joined(&call->request, &call->words, &error))
		begin(call);
	else
		call_pass_on(call, &error);
}

struct call *console_call(struct console *console, struct caller *caller, const char *words,
			  size_t length)
{
	struct call *call = call_create(console, caller, dispatch);

	buffer_add(&call->words, words, length);
	return call;
}

static struct console *console_of(struct sm_observer *observer)
{
	return container_of(observer, struct console, observer);
}

static void on_indices_void(struct sm_observer *observer)
{
	console_of(observer)->generation++;
}

static void on_published(struct sm_observer *observer)
{
	console_of(observer)->views++;
}

static void on_change_ended(struct sm_observer *observer, const char *failure)
{
	struct console *console = console_of(observer);
	struct call *call;

	TAILQ_FOREACH(call, &console->calls, link) {
		if (call->awaits_change && failure)
			error_set(&call->change_failure, "%s", failure);
		call->awaits_change = false;
	}
	call_wake_all(console);
	call_hurry_all(console);
}

static void on_converged(struct sm_observer *observer)
{
	console_of(observer)->convergences++;
	call_hurry_all(console_of(observer));
}

static void on_asked(struct sm_observer *observer, uint64_t ticket, struct decoder request)
{
	relay_serve(console_of(observer), ticket, request);
}

static void on_answered(struct sm_observer *observer, uint64_t ticket, struct decoder answer)
{
	relay_deliver(console_of(observer), ticket, answer);
}

static void on_logged(struct sm_observer *observer, int level, const char *line)
{
	struct console *console = console_of(observer);

	if (level > LOG_INFO)
		return;
	events_add(&console->events, level, line);
	call_wake_all(console);
}

static void on_events_stored(struct sm_observer *observer)
{
	events_catch_up(&console_of(observer)->events);
	call_wake_all(console_of(observer));
}

struct console *console_create(const struct console_setup *setup)
{
	struct console *console = xcalloc(1, sizeof(*console));

	console->sm = setup->sm;
	console->sa = setup->sa;
	console->health = setup->health;
	console->source = setup->source;
	console->observer = (struct sm_observer){
		.deposed = on_indices_void,
		.forgotten = on_indices_void,
		.published = on_published,
		.converged = on_converged,
		.change_ended = on_change_ended,
		.asked = on_asked,
		.answered = on_answered,
		.events_stored = on_events_stored,
		.logged = on_logged,
	};
	TAILQ_INIT(&console->calls);
	events_start(&console->events, console->sm);
	sm_observe(console->sm, &console->observer);
	return console;
}

void console_destroy(struct console *console)
{
	relay_stop(console);
	for (struct call *call = TAILQ_FIRST(&console->calls), *next; call; call = next) {
		next = TAILQ_NEXT(call, link);
		call_destroy(call);
	}
	sm_unobserve(console->sm, &console->observer);
	events_stop(&console->events);
	free(console);
}
