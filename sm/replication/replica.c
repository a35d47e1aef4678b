#include "sm/replication/replica.h"

enum {
	MAX_RECORDS = 1 << 21,
	MAX_BYTES = 1 << 30, /* four times the tables of a full subnet */
};

/* A standby asks four times a second, and it takes a little over a second to give a master up. */
#define LONGEST_SILENCE (3 * SECOND)

struct kept_volume {
	struct volume sealed;
	bool is_sealed;
	VEC(struct volume_entry) pending; /* those that have come since; the others have no bytes */
};

struct replica {
	const struct core *core;
	struct kept_volume volumes[VOLUME_COUNT];
	size_t bytes;
	uint32_t link_id, run; /* of the feed */
	uint32_t sealed_activity;

	struct mark heard; /* the latest of the last master */
	usec_t heard_at;
	bool met_foreign_master;

	struct standing standing; /* of the master whose documents we last took in */
	uint16_t lid;
};

struct replica *replica_create(const struct core *core)
{
	struct replica *replica = xcalloc(1, sizeof(*replica));

	replica->core = core;
	return replica;
}

static void drop_record(struct replica *replica, struct volume_entry *record)
{
	replica->bytes -= record->length;
	free(record->bytes);
	*record = (struct volume_entry){ 0 };
}

static void drop_pending(struct replica *replica, struct kept_volume *volume)
{
	vec_foreach(record, &volume->pending)
		drop_record(replica, record);
	vec_free(&volume->pending);
}

void replica_drop_records(struct replica *replica)
{
	for (enum volume_id id = 0; id < VOLUME_COUNT; id++) {
		struct kept_volume *volume = &replica->volumes[id];

		drop_pending(replica, volume);
		vec_foreach(record, &volume->sealed.records)
			drop_record(replica, record);
		vec_free(&volume->sealed.records);
		volume->is_sealed = false;
	}
	replica->link_id = 0;
}

void replica_forget_master(struct replica *replica)
{
	replica->heard = (struct mark){ 0 };
	replica->met_foreign_master = false;
}

void replica_destroy(struct replica *replica)
{
	replica_drop_records(replica);
	free(replica);
}

void replica_note_master(struct replica *replica, const struct mark *mark)
{
	struct mark *heard = &replica->heard;

	if (mark->run != heard->run)
		*heard = *mark;
	heard->activity = MAX(heard->activity, mark->activity);
	heard->edition = MAX(heard->edition, mark->edition);
	replica->heard_at = core_now(replica->core);
	if (!mark->run)
		replica->met_foreign_master = true;
}

void replica_note_documents(struct replica *replica, const struct standing *standing, uint16_t lid)
{
	replica->standing = *standing;
	replica->lid = lid;
}

/* What the same master sealed over an earlier link stays, until there is a new seal. */
static bool take_feed(struct replica *replica, uint32_t link_id, struct decoder *in)
{
	uint32_t run = decode_u32(in);

	if (!run || !decoder_is_done(in))
		return false;
	if (run != replica->run)
		replica_drop_records(replica);
	for (enum volume_id id = 0; id < VOLUME_COUNT; id++)
		drop_pending(replica, &replica->volumes[id]);
	replica->link_id = link_id;
	replica->run = run;
	return true;
}

static struct kept_volume *decode_volume(struct replica *replica, struct decoder *in)
{
	uint8_t id = decode_u8(in);

	return !in->spoilt && id < VOLUME_COUNT ? &replica->volumes[id] : NULL;
}

static bool take_records(struct replica *replica, struct decoder *in)
{
	struct kept_volume *volume = decode_volume(replica, in);

	while (volume && in->left) {
		uint32_t index = decode_u32(in);
		struct decoder blob = decode_blob(in);

		if (in->spoilt || index >= MAX_RECORDS || replica->bytes + blob.left > MAX_BYTES)
			return false;
		vec_extend(&volume->pending, index + 1);

		struct volume_entry *record = &volume->pending.at[index];

		drop_record(replica, record);
		record->length = blob.left;
		record->bytes = xmalloc(MAX(record->length, 1));
		decode_bytes(&blob, record->bytes, record->length);
		replica->bytes += record->length;
	}
	return volume;
}

static void commit(struct replica *replica, struct kept_volume *volume, uint32_t count)
{
	struct volume *sealed = &volume->sealed;

	while (sealed->records.count > count)
		drop_record(replica, &sealed->records.at[--sealed->records.count]);
	vec_extend(&sealed->records, count);
	for (uint32_t i = 0; i < MIN(count, volume->pending.count); i++) {
		if (!volume->pending.at[i].bytes)
			continue;
		drop_record(replica, &sealed->records.at[i]);
		sealed->records.at[i] = volume->pending.at[i];
		volume->pending.at[i] = (struct volume_entry){ 0 };
	}
	drop_pending(replica, volume);
	volume->is_sealed = true;
}

static void note_activity(struct replica *replica, uint32_t activity)
{
	if (replica->heard.run == replica->run)
		replica->heard.activity = MAX(replica->heard.activity, activity);
}

static bool take_seal(struct replica *replica, struct decoder *in)
{
	struct kept_volume *volume = decode_volume(replica, in);
	uint32_t count = decode_u32(in);
	uint32_t activity = decode_u32(in);
	usec_t time = decode_u64(in);

	if (!volume || !decoder_is_done(in) ||
	    count > MAX(volume->sealed.records.count, volume->pending.count))
		return false;
	commit(replica, volume, count);
	volume->sealed.master_time = time;
	volume->sealed.own_time = core_now(replica->core);
	if (volume == &replica->volumes[VOLUME_FABRIC])
		replica->sealed_activity = activity;
	note_activity(replica, activity);
	return true;
}

bool replica_take(struct replica *replica, uint32_t link_id, enum message_kind kind,
		  struct decoder *in)
{
	if (kind == MESSAGE_FEED)
		return take_feed(replica, link_id, in);
	if (link_id != replica->link_id)
		return false;
	if (kind == MESSAGE_RECORDS)
		return take_records(replica, in);
	if (kind == MESSAGE_SEAL)
		return take_seal(replica, in);
	note_activity(replica, decode_u32(in));
	return decoder_is_done(in);
}

uint16_t replica_predecessor(const struct replica *replica)
{
	const struct mark *heard = &replica->heard;

	if (!heard->run || core_now(replica->core) - replica->heard_at > LONGEST_SILENCE)
		return 0;
	if (replica->standing.run != heard->run || replica->standing.edition < heard->edition)
		return 0;
	return replica->lid;
}

const struct volume *replica_volume(const struct replica *replica, enum volume_id volume)
{
	if (!replica->heard.run || replica->run != replica->heard.run ||
	    !replica->volumes[volume].is_sealed)
		return NULL;
	return &replica->volumes[volume].sealed;
}

bool replica_is_current(const struct replica *replica)
{
	return replica_volume(replica, VOLUME_FABRIC) &&
	       replica->heard.activity <= replica->sealed_activity;
}

bool replica_met_foreign_master(const struct replica *replica)
{
	return replica->met_foreign_master;
}

usec_t replica_heard_at(const struct replica *replica)
{
	return replica->heard_at;
}
