/*
 * Keeping managers in step, over the fabric. A master, or one that may become master, calls each
 * peer that speaks the protocol. The two then exchange the stored documents, and a master also
 * feeds its records to the other. docs/internals/replication.md describes the protocol.
 *
 *	mark		what we add to SMInfo
 *	packet		MADs, and their cryptography
 *	link, framing	messages over those
 *	exchange	the documents
 *	feed, replica	the records: sending and keeping them
 *	attendance	whom to call, and who has fallen out
 */
#pragma once

#include "sm/election/peer.h"
#include "sm/replication/replica.h"
#include "sm/replication/step.h"

struct replication_hooks {
	/* Messages wait while this is false. Whatever makes it true must wake the agenda. */
	bool (*may_merge)(void *context);
	merge_fn *merge;
	/* What a standby has passed on, and what the master says to it. See replication_ask(). */
	void (*asked)(void *context, uint64_t ticket, struct decoder *request);
	void (*answered)(void *context, uint64_t ticket, struct decoder *answer);
	struct record_source records; /* its context is that of the others too */
};

struct replication *replication_create(const struct core *core, const sm_peer_vec *peers,
				       struct replication_hooks hooks);
void replication_destroy(struct replication *replication);

/* Takes a MAD of our class. */
void replication_receive(struct replication *replication, const struct mad_packet *packet);

/* Does all that is due. Only ever from a timer. */
void replication_review(struct replication *replication);

/* News from the rest of the manager. */
void replication_note_role(struct replication *replication);
void replication_note_hosts_told(struct replication *replication);
void replication_note_busy(struct replication *replication);
void replication_note_records(struct replication *replication, enum volume_id volume);
void replication_note_document(struct replication *replication,
			       const struct state_document *document);
void replication_note_reload(struct replication *replication);

/* Adds our mark to an SMInfo; and takes note of one from a manager that has our keys. */
void replication_mark(const struct replication *replication, uint8_t *sm_info);
void replication_note_sm_info(struct replication *replication, const uint8_t *sm_info);

uint64_t replication_own_guid(const struct replication *replication);
struct replica *replication_replica(const struct replication *replication);

/* Whether each manager that is in step has stored all that we have. */
bool replication_is_confirmed(const struct replication *replication);

/* Whether each has been sent all that is ready to be, the records too. */
bool replication_is_flushed(const struct replication *replication);

/* Whether the peer's documents are not ours, and we have not taken them in. */
bool replication_lacks_news(const struct replication *replication, const struct sm_peer *peer);
bool replication_lacks_any_news(const struct replication *replication);

/* Whether we have taken in all that the manager at this LID may have done as master. */
bool replication_vouches_for(const struct replication *replication, uint16_t lid);

/* Whether any manager's documents have been taken in since the start. */
bool replication_has_met_any(const struct replication *replication);

struct step_report replication_report(const struct replication *replication,
				      const struct sm_peer *peer);

bool replication_describe_alarm(const struct replication *replication, struct error *alarm);

/* Passes a request to the master. Returns its ticket; 0 if none is linked. */
uint64_t replication_ask(struct replication *replication, const struct buffer *request);
void replication_answer(struct replication *replication, uint64_t ticket,
			const struct buffer *answer);

/* Whether the link that a ticket came by is still open. */
bool replication_honours(const struct replication *replication, uint64_t ticket);
