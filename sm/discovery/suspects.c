#include "sm/discovery/suspects.h"

#include "sm/discovery/port_reader.h"
#include "sm/discovery/switches.h"
#include "sm/subnet/agenda.h"
#include "sm/subnet/directed.h"
#include "sm/subnet/sender.h"

#define GRACE (4 * MSEC) /* for the first suspect to answer */
#define TICK (MSEC / 2)
#define LONGEST_INQUIRY (2 * SECOND)

enum {
	MAX_UNANSWERED = 8 /* switches that are asked before the way to them is known to be whole */
};

enum standing {
	BEING_CHECKED,
	CHECKED, /* all its links that we know of were up when it answered */
};

struct suspect {
	uint32_t port; /* port 0 for a switch that has only sent a trap */
	usec_t since;
	bool is_read;
};

struct suspects {
	const struct core *core;
	struct discovery *discovery;
	VEC(struct suspect) list;
	usec_t began_at;
	struct map standings;	 /* by node */
	struct mad_client clock; /* its pauses keep the agenda waiting */
	struct timer glance;
};

static void read_port(struct suspects *suspects, struct suspect *suspect)
{
	if (suspect->is_read)
		return;
	suspect->is_read = true;

	uint32_t node = port_at(suspects->core, suspect->port)->node;

	if (is_port0(suspects->core, suspect->port)) {
		switches_scan(suspects->discovery->switches, node);
		return;
	}
	reader_read(suspects->discovery->reader, suspect->port, PROMPTLY);
	switches_refresh(suspects->discovery->switches, node);
}

static bool is_at_rest(const struct suspects *suspects, uint32_t node)
{
	if (switches_is_refreshing(suspects->discovery->switches, node))
		return false;
	node_foreach_port(port, node_at(suspects->core, node))
		if (reader_is_reading(suspects->discovery->reader, port))
			return false;
	return true;
}

/* Takes the next step toward having a switch checked. True once it is. */
static bool check(struct suspects *suspects, uint32_t node)
{
	const struct core *core = suspects->core;
	uint32_t standing = map_get(&suspects->standings, node);
	uint32_t way = directed_last_hop(core->directed, port0_of(core, node));

	if (standing == CHECKED)
		return true;
	if (standing == BEING_CHECKED) {
		if (!is_at_rest(suspects, node))
			return false;
		map_put(&suspects->standings, node, CHECKED);
		return true;
	}
	if (way != NONE && on_switch(core, way) && !check(suspects, port_at(core, way)->node))
		return false;
	map_put(&suspects->standings, node, BEING_CHECKED);
	switches_refresh(suspects->discovery->switches, node);
	return false;
}

/* True once the suspect has answered, or is gone. */
static bool is_cleared(struct suspects *suspects, struct suspect *suspect)
{
	const struct core *core = suspects->core;
	uint32_t node = port_at(core, suspect->port)->node;

	if (!node_at(core, node)->present)
		return true;
	if (core->subnet->nodes.at[node].answered_at <= suspect->since)
		return false;
	read_port(suspects, suspect);
	return true;
}

static void inquire(struct suspects *suspects, const struct suspect *suspect)
{
	const struct core *core = suspects->core;
	uint32_t node = port_at(core, suspect->port)->node;

	/* If it was checked before this trunk fell, it must answer again. */
	if (check(suspects, node))
		map_remove(&suspects->standings, node);
	if (is_port0(core, suspect->port))
		return;
	node_foreach_port(port, node_at(core, node))
		if (is_trunk(core, port))
			check(suspects, port_at(core, peer_of(core, port))->node);
}

static void drop_cleared(struct suspects *suspects)
{
	uint32_t kept = 0;

	vec_foreach(suspect, &suspects->list)
		if (!is_cleared(suspects, suspect))
			suspects->list.at[kept++] = *suspect;
	suspects->list.count = kept;
}

static void end_inquiry(struct suspects *suspects)
{
	vec_foreach(suspect, &suspects->list)
		read_port(suspects, suspect);
	suspects->list.count = 0;
	map_free(&suspects->standings);
	agenda_wake(suspects->core->agenda);
}

static void wait_a_tick(struct suspects *suspects)
{
	mad_engine_pause(sender_engine(suspects->core->sender), &suspects->clock,
			 &(struct mad_request){ 0 }, TICK);
}

static void tick(struct mad_client *client, UNUSED const struct mad_request *request,
		 UNUSED const struct mad_reply *reply)
{
	struct suspects *suspects = container_of(client, struct suspects, clock);
	const struct core *core = suspects->core;

	drop_cleared(suspects);
	if (!suspects->list.count || core_now(core) - suspects->began_at > LONGEST_INQUIRY) {
		end_inquiry(suspects);
		return;
	}
	vec_foreach(suspect, &suspects->list)
		inquire(suspects, suspect);
	wait_a_tick(suspects);
}

static void glance(struct timer *timer)
{
	tick(&container_of(timer, struct suspects, glance)->clock, NULL, NULL);
}

static void enlist(struct suspects *suspects, struct suspect suspect)
{
	if (!suspects->clock.pending && !timer_is_set(&suspects->glance)) {
		suspects->began_at = suspect.since;
		env_timer_start(suspects->core->env, &suspects->glance, GRACE);
	}
	vec_push(&suspects->list, suspect);
	/* If it is not being read, nothing else would make the round wait. */
	if (!suspect.is_read && !suspects->clock.pending) {
		env_timer_stop(suspects->core->env, &suspects->glance);
		wait_a_tick(suspects);
	}
}

static bool awaits_a_far_end(struct suspects *suspects)
{
	drop_cleared(suspects);
	vec_foreach(suspect, &suspects->list)
		if (!is_port0(suspects->core, suspect->port))
			return true;
	return false;
}

void suspects_add(struct suspects *suspects, uint32_t port)
{
	struct suspect suspect = { .port = port, .since = core_now(suspects->core) };

	if (!suspects->clock.pending && !awaits_a_far_end(suspects))
		read_port(suspects, &suspect);
	enlist(suspects, suspect);
}

void suspects_note_trap(struct suspects *suspects, uint32_t port0)
{
	const struct core *core = suspects->core;
	struct suspect suspect = { .port = port0, .since = core_now(core) };

	drop_cleared(suspects);
	vec_foreach(other, &suspects->list)
		if (other->port == port0 && !other->is_read)
			return;
	if (suspects->list.count < MAX_UNANSWERED) {
		if (!switches_scan(suspects->discovery->switches, port_at(core, port0)->node))
			return;
		suspect.is_read = true;
	}
	enlist(suspects, suspect);
}

struct suspects *suspects_create(struct discovery *discovery)
{
	struct suspects *suspects = xmalloc(sizeof(*suspects));

	*suspects = (struct suspects){ .core = discovery->core,
				       .discovery = discovery,
				       .clock.done = tick,
				       .glance.fire = glance };
	agenda_add_reader(suspects->core->agenda, &suspects->clock);
	return suspects;
}

void suspects_destroy(struct suspects *suspects)
{
	const struct core *core = suspects->core;

	agenda_remove_reader(core->agenda, &suspects->clock);
	sender_cancel(core->sender, &suspects->clock);
	env_timer_stop(core->env, &suspects->glance);
	vec_free(&suspects->list);
	map_free(&suspects->standings);
	free(suspects);
}
