#include "sm/control/commands/commands.h"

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
	[COMMAND_VERIFY] = command_verify,
	[COMMAND_TOPOLOGY] = command_topology,
	[COMMAND_METRICS] = command_metrics,
	[COMMAND_RELOAD] = command_reload,
	[COMMAND_SWEEP] = command_sweep,
	[COMMAND_HANDOVER] = command_handover,
	[COMMAND_DRAIN] = command_drain,
	[COMMAND_UNDRAIN] = command_undrain,
	[COMMAND_PARTITION_ADD] = command_partition_add,
	[COMMAND_PARTITION_REMOVE] = command_partition_remove,
	[COMMAND_MEMBER_ADD] = command_member_add,
	[COMMAND_MEMBER_REMOVE] = command_member_remove,
};

static void dispatch(struct call *call)
{
	struct error error;

	if (request_parse_joined(&call->request, &call->words, &error))
		first_steps[call->request.command](call);
	else
		call_fail(call, "%s", error.text);
}

struct call *console_call(struct console *console, struct caller *caller, const char *words,
			  size_t length)
{
	struct call *call = call_create(console, caller, dispatch);

	buffer_add(&call->words, words, length);
	return call;
}

static bool discard_output(UNUSED struct caller *caller, UNUSED const char *data,
			   UNUSED size_t length)
{
	return true;
}

static void discard_outcome(UNUSED struct caller *caller, UNUSED const char *failure)
{
}

bool console_reload(struct console *console, struct error *error)
{
	static const char words[] = "reload";

	if (call_turn_is_free(console, TURN_CHANGE))
		return reload_now(console, error);
	console->nobody = (struct caller){ .write = discard_output, .finish = discard_outcome };
	console_call(console, &console->nobody, words, sizeof(words));
	return true;
}

static struct console *console_of(struct sm_observer *observer)
{
	return container_of(observer, struct console, observer);
}

static void on_indices_void(struct sm_observer *observer)
{
	console_of(observer)->generation++;
}

static void on_planning(struct sm_observer *observer, struct fabric *snapshot)
{
	struct console *console = console_of(observer);

	drains_apply(&console->drains, snapshot);
	console->drain_versions.planned = console->drain_versions.wanted;
}

static void on_published(struct sm_observer *observer)
{
	struct console *console = console_of(observer);

	console->views++;
	console->drain_versions.published = console->drain_versions.planned;
}

static void on_routed(struct sm_observer *observer)
{
	struct console *console = console_of(observer);
	uint32_t before = console->drains_in_use;

	console->drain_versions.routed = console->drain_versions.published;
	if (console->drain_versions.routed < console->drain_versions.wanted)
		return;
	console->drains_in_use = drains_count_in_use(&console->drains, console->sm);
	if (console->drains_in_use > before)
		sm_log(console->sm, LOG_WARNING,
		       "a drained cable or switch carries traffic, since some hosts have no other "
		       "way; see \"ibsmctl drains\"");
}

static void on_logged(struct sm_observer *observer, int level, const char *line)
{
	struct console *console = console_of(observer);
	struct env *env = console->sm->env;

	if (level > LOG_INFO)
		return;
	events_add(&console->events, env->ops->date(env), level, line);
	call_wake_all(console);
}

/* Neither file is worth leaving the fabric unmanaged for. */
static void load_files(struct console *console)
{
	struct sm *sm = console->sm;
	const char *map = sm->config->node_name_map;
	struct error error;

	if (map && !names_load(&console->names, map, &error))
		sm_log(sm, LOG_WARNING, "the node-name map is not used: %s", error.text);
	if (!drains_load(&console->drains, sm->env, &error))
		sm_log(sm, LOG_ERR, "%s; check \"ibsmctl drains\"", error.text);
	if (console->drains.list.count)
		sm_log(sm, LOG_INFO, "%u stored drain%s in force", console->drains.list.count,
		       console->drains.list.count == 1 ? " is" : "s are");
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
		.planning = on_planning,
		.published = on_published,
		.routed = on_routed,
		.logged = on_logged,
	};
	TAILQ_INIT(&console->calls);
	sm_observe(console->sm, &console->observer);
	load_files(console);
	return console;
}

void console_destroy(struct console *console)
{
	for (struct call *call = TAILQ_FIRST(&console->calls), *next; call; call = next) {
		next = TAILQ_NEXT(call, link);
		call_destroy(call);
	}
	sm_unobserve(console->sm, &console->observer);
	names_free(&console->names);
	events_free(&console->events);
	drains_free(&console->drains);
	free(console);
}
