/*
 * Merging two ledgers. All that only one of them has changed is taken over. Where both have changed
 * one line in different ways, or the document finds that two changes cannot stand together, the
 * outcome gets a stamp of its own, and is marked as disputed. That is for documents that operators
 * make. In the others the line stays, and the master changes it again if it must.
 */
#pragma once

#include "sm/state/ledger.h"

/*
 * 'theirs' is whole, or else has only the keys of which we had not seen all. Returns NULL if it
 * has no news.
 */
struct ledger *ledger_merge(const struct ledger *ours, const struct ledger *theirs, bool is_whole,
			    struct author *author);

/* Whether they had seen all of ours, and sent only what came after. A merge changes nothing else.
 */
bool ledger_is_sequel(const struct ledger *ours, const struct ledger *theirs, bool is_whole);
