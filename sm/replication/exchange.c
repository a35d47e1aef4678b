#include "sm/replication/exchange.h"

#include "sm/state/documents.h"
#include "sm/subnet/agenda.h"

#define LONGEST_WAIT (900 * MSEC)

enum {
	MAX_NAME_SIZE = 64,
	LEAST_DOCUMENT_SIZE = 13,
};

struct exchange {
	const struct core *core;
	struct link *link;
	VEC(stamp_vec) known; /* by document: what the other end has seen, or is about to */
	struct standing ours, theirs;

	/* Messages of documents are numbered from 1, each way. */
	uint32_t sent, confirmed;
	uint32_t taken, reported;
	usec_t behind_since;
	usec_t progress_at; /* when it last fell behind, or stored something */
	bool is_in_step;
};

struct exchange *exchange_create(const struct core *core, struct link *link)
{
	struct exchange *exchange = xmalloc(sizeof(*exchange));

	*exchange = (struct exchange){ .core = core, .link = link };
	for (uint32_t i = 0; state_documents[i]; i++)
		vec_add(&exchange->known);
	return exchange;
}

void exchange_destroy(struct exchange *exchange)
{
	vec_foreach(known, &exchange->known)
		vec_free(known);
	vec_free(&exchange->known);
	free(exchange);
}

static void encode_ledger(struct buffer *out, const struct ledger *ledger, const stamp_vec *known)
{
	struct buffer text = { 0 };

	ledger_format(ledger, known, &text);
	encode_text(out, ledger->document->name);
	encode_u32(out, ledger->document->version);
	encode_u8(out, !known);
	encode_blob(out, text.data, text.length);
	buffer_free(&text);
}

/* Returns how many documents have news. */
static uint32_t encode_news(struct exchange *exchange, struct buffer *out)
{
	uint32_t count = 0;

	for (uint32_t i = 0; state_documents[i]; i++) {
		const struct ledger *ledger =
			state_ledger(exchange->core->state, state_documents[i]);
		stamp_vec *known = &exchange->known.at[i];

		if (!ledger || stamps_cover_all(known, &ledger->seen))
			continue;
		encode_ledger(out, ledger, !known->count || ledger->has_gaps ? NULL : known);
		stamps_join(known, &ledger->seen);
		count++;
	}
	return count;
}

static bool are_alike(const struct standing *a, const struct standing *b)
{
	return a->edition == b->edition && a->config_digest == b->config_digest &&
	       a->is_master == b->is_master && a->remembers == b->remembers;
}

void exchange_send(struct exchange *exchange, const struct standing *ours)
{
	struct buffer news = { 0 };
	uint32_t count = encode_news(exchange, &news);

	if (!count && exchange->sent && are_alike(ours, &exchange->ours))
		return;

	struct buffer message = message_start(MESSAGE_DOCUMENTS);

	encode_u32(&message, ours->run);
	encode_u32(&message, ours->edition);
	encode_u64(&message, ours->config_digest);
	encode_u8(&message, ours->is_master);
	encode_u8(&message, ours->remembers);
	encode_u32(&message, count);
	buffer_add(&message, buffer_text(&news), news.length);
	buffer_free(&news);
	link_send(exchange->link, &message);
	exchange->ours = *ours;
	if (exchange->sent++ == exchange->confirmed)
		exchange->behind_since = exchange->progress_at = core_stamp(exchange->core);
	agenda_wake_at(exchange->core->agenda, exchange->progress_at + LONGEST_WAIT);
}

/* NONE if we share no such document. */
static uint32_t find_document(const char *name)
{
	for (uint32_t i = 0; state_documents[i]; i++)
		if (!state_documents[i]->is_local && !strcmp(state_documents[i]->name, name))
			return i;
	return NONE;
}

static struct ledger *decode_ledger(const struct state_document *document, struct decoder blob)
{
	if (blob.spoilt || !blob.left || memchr(blob.at, '\0', blob.left))
		return NULL;

	struct buffer text = { 0 };
	unsigned line = 0;

	buffer_add(&text, blob.at, blob.left);

	struct ledger *ledger = ledger_parse(document, text.data, &line);

	buffer_free(&text);
	return ledger;
}

static bool take_document(struct exchange *exchange, struct decoder *in, merge_fn *merge,
			  void *context)
{
	char name[MAX_NAME_SIZE];

	decode_text(in, name, sizeof(name));

	uint32_t index = find_document(name);
	uint32_t version = decode_u32(in);
	bool is_whole = decode_u8(in);
	struct decoder blob = decode_blob(in);

	if (index == NONE)
		return !in->spoilt; /* a later release has more documents */
	if (version != state_documents[index]->version) {
		link_fail(exchange->link, "stores its state in another format");
		return false;
	}

	struct ledger *theirs = decode_ledger(state_documents[index], blob);

	if (!theirs)
		return false;
	stamps_join(&exchange->known.at[index], &theirs->seen);

	bool good = merge(context, theirs, is_whole);

	ledger_free(theirs);
	return good;
}

bool exchange_take_documents(struct exchange *exchange, struct decoder *in, merge_fn *merge,
			     void *context)
{
	struct standing theirs = { 0 };

	theirs.run = decode_u32(in);
	theirs.edition = decode_u32(in);
	theirs.config_digest = decode_u64(in);
	theirs.is_master = decode_u8(in);
	theirs.remembers = decode_u8(in);
	for (uint32_t left = decode_count(in, LEAST_DOCUMENT_SIZE); left; left--)
		if (!take_document(exchange, in, merge, context))
			return false;
	if (!decoder_is_done(in))
		return false;
	exchange->theirs = theirs;
	exchange->taken++;
	return true;
}

bool exchange_take_stored(struct exchange *exchange, struct decoder *in)
{
	uint32_t number = decode_u32(in);

	if (!decoder_is_done(in) || number <= exchange->confirmed || number > exchange->sent)
		return false;
	exchange->confirmed = number;
	exchange->progress_at = core_stamp(exchange->core);
	exchange->behind_since = number == exchange->sent ? 0 : exchange->progress_at;
	return true;
}

void exchange_review(struct exchange *exchange)
{
	const struct core *core = exchange->core;
	usec_t deadline = exchange->progress_at + LONGEST_WAIT;

	if (exchange->reported != exchange->taken && state_is_stored(core->state)) {
		struct buffer message = message_start(MESSAGE_STORED);

		exchange->reported = exchange->taken;
		encode_u32(&message, exchange->reported);
		link_send(exchange->link, &message);
	}
	if (!exchange->behind_since)
		exchange->is_in_step = exchange->taken && exchange->confirmed;
	else if (core_now(core) >= deadline)
		exchange->is_in_step = false;
	else
		agenda_wake_at(core->agenda, deadline);
}

const struct standing *exchange_standing(const struct exchange *exchange)
{
	return exchange->taken ? &exchange->theirs : NULL;
}

bool exchange_is_in_step(const struct exchange *exchange)
{
	return exchange->is_in_step;
}

usec_t exchange_behind_since(const struct exchange *exchange)
{
	return exchange->behind_since;
}
