#include "sm/replication/feed.h"

#include <sodium.h>

#include "sm/replication/messages.h"
#include "sm/subnet/agenda.h"

enum {
	SLICE_BYTES = 256 << 10,
	RECORD_COST = 64, /* in bytes, however short it is */
};

/* Changes come in bursts, and one pass does for all that come within this time of the last. */
#define REST (20 * MSEC)

/* Some changes are announced by nobody, such as a host's new name. */
#define LONGEST_REST MINUTE

struct pass {
	VEC(uint64_t) hashes; /* of the records as last sent */
	uint32_t next;	      /* NONE between passes */
	usec_t behind_since;  /* 0 if nothing is known to have changed */
	usec_t changed_at;    /* the same, but since this pass began */
	usec_t ended_at;
};

struct feed {
	const struct core *core;
	struct link *link;
	const struct record_source *source;
	const struct mark *mark;
	uint8_t hash_key[crypto_shorthash_KEYBYTES]; /* hosts choose much of what is hashed */
	struct pass passes[VOLUME_COUNT];
};

void feed_note_change(struct feed *feed, enum volume_id volume)
{
	struct pass *pass = &feed->passes[volume];

	if (pass->changed_at)
		return;
	pass->changed_at = core_stamp(feed->core);
	if (!pass->behind_since)
		pass->behind_since = pass->changed_at;
	agenda_wake(feed->core->agenda);
}

struct feed *feed_create(const struct core *core, struct link *link,
			 const struct record_source *source, const struct mark *mark)
{
	struct feed *feed = xmalloc(sizeof(*feed));
	struct buffer message = message_start(MESSAGE_FEED);

	*feed = (struct feed){ .core = core, .link = link, .source = source, .mark = mark };
	env_random(core->env, feed->hash_key, sizeof(feed->hash_key));
	for (enum volume_id volume = 0; volume < VOLUME_COUNT; volume++) {
		feed->passes[volume].next = NONE;
		feed_note_change(feed, volume);
	}
	encode_u32(&message, mark->run);
	link_send(link, &message);
	return feed;
}

void feed_destroy(struct feed *feed)
{
	for (enum volume_id volume = 0; volume < VOLUME_COUNT; volume++)
		vec_free(&feed->passes[volume].hashes);
	free(feed);
}

void feed_note_busy(struct feed *feed)
{
	struct buffer message = message_start(MESSAGE_BUSY);

	encode_u32(&message, feed->mark->activity);
	link_send(feed->link, &message);
	feed->passes[VOLUME_FABRIC].next = NONE;
	feed_note_change(feed, VOLUME_FABRIC);
}

/* Adds the record to the message, unless it was sent as it is. */
static void offer(struct feed *feed, struct pass *pass, const struct buffer *record,
		  struct buffer *message)
{
	uint64_t hash;

	crypto_shorthash((uint8_t *)&hash, (const uint8_t *)buffer_text(record), record->length,
			 feed->hash_key);
	vec_extend(&pass->hashes, pass->next + 1);
	if (pass->hashes.at[pass->next] == hash)
		return;
	pass->hashes.at[pass->next] = hash;
	encode_u32(message, pass->next);
	encode_blob(message, record->data, record->length);
}

static void send_slice(struct feed *feed, enum volume_id volume, uint32_t count)
{
	const struct record_source *source = feed->source;
	struct pass *pass = &feed->passes[volume];
	struct buffer message = message_start(MESSAGE_RECORDS), record = { 0 };

	encode_u8(&message, volume);

	size_t empty_length = message.length;

	for (size_t work = 0; work < SLICE_BYTES && pass->next < count; pass->next++) {
		buffer_truncate(&record, 0);
		source->write(source->context, volume, pass->next, &record);
		offer(feed, pass, &record, &message);
		work += record.length + RECORD_COST;
	}
	if (message.length > empty_length)
		link_send(feed->link, &message);
	buffer_free(&message);
	buffer_free(&record);
}

static void seal(struct feed *feed, enum volume_id volume, uint32_t count)
{
	struct pass *pass = &feed->passes[volume];
	struct buffer message = message_start(MESSAGE_SEAL);

	encode_u8(&message, volume);
	encode_u32(&message, count);
	encode_u32(&message, feed->mark->activity);
	encode_u64(&message, core_now(feed->core));
	link_send(feed->link, &message);
	pass->hashes.count = count;
	pass->next = NONE;
	pass->behind_since = pass->changed_at;
	pass->ended_at = core_stamp(feed->core);
}

/* Before there is a view, the SA has yet to take in what the last master told us. */
static bool is_at_rest(const struct core *core, enum volume_id volume)
{
	return core->view->fabric && (volume != VOLUME_FABRIC || !agenda_is_busy(core->agenda));
}

/* False unless a pass is under way, or may begin now. */
static bool begin_if_due(struct feed *feed, enum volume_id volume)
{
	const struct core *core = feed->core;
	struct pass *pass = &feed->passes[volume];
	usec_t due = pass->ended_at + (pass->changed_at ? REST : LONGEST_REST);

	if (!is_at_rest(core, volume))
		return false;
	if (pass->next != NONE)
		return true;
	if (pass->ended_at && core_now(core) < due) {
		agenda_wake_at(core->agenda, due);
		return false;
	}
	pass->next = 0;
	pass->changed_at = 0;
	return true;
}

void feed_review(struct feed *feed)
{
	for (enum volume_id volume = 0; volume < VOLUME_COUNT; volume++) {
		if (!link_has_room(feed->link) || !begin_if_due(feed, volume))
			continue;

		uint32_t count = feed->source->count(feed->source->context, volume);

		send_slice(feed, volume, count);
		if (feed->passes[volume].next >= count)
			seal(feed, volume, count);
		agenda_wake(feed->core->agenda);
	}
}

bool feed_is_drained(const struct feed *feed)
{
	for (enum volume_id volume = 0; volume < VOLUME_COUNT; volume++)
		if (feed->passes[volume].behind_since && is_at_rest(feed->core, volume))
			return false;
	return true;
}

usec_t feed_behind_since(const struct feed *feed)
{
	usec_t since = 0;

	for (enum volume_id volume = 0; volume < VOLUME_COUNT; volume++) {
		usec_t own = feed->passes[volume].behind_since;

		if (own && (!since || own < since))
			since = own;
	}
	return since;
}
