/*
 * The verifier: every LID arrives from every switch, with no forwarding loop or credit loop.
 *
 * The test for credit loops is Dally and Seitz's: the channel dependencies must make no cycle.
 */
#pragma once

#include "routing/model/differences.h"
#include "routing/model/installed.h"

struct verdict {
	uint64_t unreachable;	   /* pairs of a present switch and an attached port's LID */
	uint64_t forwarding_loops; /* pairs of a switch and any LID */
	bool credit_loop;	   /* with all traffic on one VL, to and between switches too */
	struct error evidence;	   /* the first broken route, or the cycle, by name and port */
};

/* True if nothing is wrong. It trusts nothing that an engine has computed. */
bool verify_tables(const struct fabric *fabric, const struct tables *tables, unsigned threads,
		   struct verdict *verdict);

/* The same, for a caller that has the graph. 'turns' gets those that the tables take. */
bool verify_graph(const struct graph *graph, const struct tables *tables, struct verdict *verdict,
		  struct turns *turns);

/*
 * The quick way, which reads only the entries that change and their neighbours. If it returns true
 * the new tables are sound, and 'turns' gets their turns and the old ones. False proves nothing,
 * since an old turn may be what closes the cycle: ask verify_graph() then.
 */
bool verify_changes(const struct installed_routes *installed, const struct differences *differences,
		    struct turns *turns);
