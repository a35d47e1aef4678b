/*
 * What a master tells its standbys besides the documents, so that they can take over at once. It
 * comes in volumes of numbered records, whose contents mean nothing to the replication itself.
 */
#pragma once

#include "util/codec.h"
#include "util/vec.h"

enum volume_id {
	VOLUME_FABRIC, /* the subnet, and what was written to it, as they stood at a convergence */
	VOLUME_SA,     /* what hosts have registered */
	VOLUME_COUNT
};

struct volume_entry {
	uint8_t *bytes;
	uint32_t length;
};

struct volume {
	VEC(struct volume_entry) records;
	usec_t master_time, own_time; /* one moment, by the master's clock and by ours */
};

static inline struct decoder volume_record(const struct volume *volume, uint32_t index)
{
	return decoder_of(volume->records.at[index].bytes, volume->records.at[index].length);
}

/* Where a master's records come from. */
struct record_source {
	uint32_t (*count)(void *context, enum volume_id volume);
	void (*write)(void *context, enum volume_id volume, uint32_t index, struct buffer *out);
	void *context;
};
