/*
 * Small changes to the routes of one LID, which look only at the switches near a cable that has
 * gone or come. The LID must take no turn that the CDG does not allow, and so cannot loop.
 *
 * They are local reroutes, which save a search of the whole fabric, and follow no published method.
 */
#pragma once

#include "routing/search/router.h"

/*
 * Leads the routes round the dead ends that some switches may have, if that makes no other
 * switch's route longer. False if it does not: then router_mend() has to finish the work.
 */
bool patch_dead_ends(struct router *router, uint32_t lid, const index_vec *vertices);

/*
 * Moves onto some channels the routes that gain at least 'gain' by it. The LID must have no dead
 * end. True if it is worth asking again for a smaller gain.
 */
bool patch_attract(struct router *router, uint32_t lid, const index_vec *channels, float gain);
