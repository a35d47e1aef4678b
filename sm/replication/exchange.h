/*
 * Keeps the shared documents the same at both ends of a link. Each end first sends them whole, and
 * then each change, and says when it has stored what it was sent.
 *
 * The other end is in step from the moment that it has stored all, until it takes too long over
 * something. It is then in step again when it has caught up.
 */
#pragma once

#include "sm/replication/link.h"
#include "sm/replication/messages.h"
#include "sm/state/state.h"

/* What a manager says of itself with its documents. */
struct standing {
	uint32_t run, edition; /* as in its mark */
	uint64_t config_digest;
	bool is_master;
	bool remembers; /* it has not lost its disk since it was last master, if it ever was */
};

/* False if the ledger makes no sense. */
typedef bool merge_fn(void *context, const struct ledger *theirs, bool is_whole);

struct exchange *exchange_create(const struct core *core, struct link *link);
void exchange_destroy(struct exchange *exchange);

/* Sends whatever the other end lacks. It must be called for each change of a document. */
void exchange_send(struct exchange *exchange, const struct standing *ours);

/* Each takes the rest of a message, and is false if that makes no sense. */
bool exchange_take_documents(struct exchange *exchange, struct decoder *in, merge_fn *merge,
			     void *context);
bool exchange_take_stored(struct exchange *exchange, struct decoder *in);

/* Says what we have stored, and notices if the other end is late. */
void exchange_review(struct exchange *exchange);

/* NULL until we have taken in its documents. */
const struct standing *exchange_standing(const struct exchange *exchange);

bool exchange_is_in_step(const struct exchange *exchange);

/* Since when it has had something to store; 0 if it has not. */
usec_t exchange_behind_since(const struct exchange *exchange);
