#include "sm/election/heartbeat.h"

#include "sm/subnet/agenda.h"

enum {
	MAX_DOUBLINGS = 4
};

#define SHORTEST_STALL (3 * SECOND)

void heartbeat_beat(struct heartbeat *heartbeat, const struct core *core)
{
	heartbeat->beat_at = core_now(core);
}

/*
 * If we are stopped for long after a beat, a standby may give up on us. Work under way goes stale
 * much sooner: a part of the fabric may have split off, and come back with other tables.
 */
struct write_lease heartbeat_lease(const struct heartbeat *heartbeat, const struct core *core)
{
	usec_t shortest = SHORTEST_STALL << heartbeat->stalls;
	usec_t longest = MAX(core->config->busy_master_timeout / 2, shortest);
	usec_t while_busy = heartbeat->has_met_others ? shortest : longest;

	return (struct write_lease){ .until = heartbeat->beat_at + longest,
				     .until_while_busy = heartbeat->beat_at + while_busy };
}

bool heartbeat_has_stalled(const struct heartbeat *heartbeat, const struct core *core)
{
	struct write_lease lease = heartbeat_lease(heartbeat, core);

	if (agenda_is_busy(core->agenda))
		return core_now(core) >= lease.until_while_busy;
	return core_now(core) >= lease.until;
}

void heartbeat_note_stall(struct heartbeat *heartbeat)
{
	if (heartbeat->stalls < MAX_DOUBLINGS)
		heartbeat->stalls++;
}

void heartbeat_note_converged(struct heartbeat *heartbeat)
{
	heartbeat->stalls = 0;
}

void heartbeat_note_others(struct heartbeat *heartbeat)
{
	heartbeat->has_met_others = true;
}
