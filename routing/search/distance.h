/*
 * The shortest paths that Up* / Down* allows, between all pairs of switches. "Up" and "down" are
 * those of the order in updown.h.
 *
 * A table has one entry for a LID, however a packet came. So a switch that packets may reach on
 * their way down must send all of them down, even if going up would be shorter.
 */
#pragma once

#include "routing/search/updown.h"

/* A switch's standing toward one home is a byte: its hops, and the ways that it may take. */
enum {
	DISTANCE_HOPS = 0x3f, /* all set if it is too far to say */
	DISTANCE_MAY_GO_DOWN = 0x40,
	DISTANCE_MUST_GO_DOWN = 0x80, /* packets may reach it on their way down */
};

struct distances {
	const struct updown *updown;
	uint8_t *standing; /* by home, then by vertex */
	bool *too_far;	   /* by home: from some switch */
};

/* Also routes every LID along one such path, unless its home is too far, with no eye to balance. */
void distances_find(struct distances *distances, const struct updown *updown,
		    struct tables *tables);
void distances_free(struct distances *distances);

static inline const uint8_t *distances_to(const struct distances *distances, uint32_t home)
{
	return distances->standing + (size_t)home * distances->updown->graph->vertex_count;
}

/*
 * Whether such a path begins with the reverse of a channel, which is how a search from the home
 * meets it. Any choice among these, at each switch, is allowed.
 */
static inline bool distances_lead_back(const struct distances *distances, const uint8_t *standing,
				       const struct graph_channel *channel)
{
	uint8_t far = standing[channel->to], near = standing[channel->from];

	if ((far & DISTANCE_HOPS) != (near & DISTANCE_HOPS) + 1 || !channel->usable)
		return false;
	/* If this channel goes up then the packet, which takes its reverse, goes down. */
	if (updown_is_up(distances->updown, channel))
		return far & near & DISTANCE_MAY_GO_DOWN;
	return !(far & DISTANCE_MUST_GO_DOWN);
}
