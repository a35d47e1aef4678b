/*
 * Binary records: big-endian numbers and runs of bytes, one after another.
 *
 * A decoder that runs off the end of its input is spoilt, and from then on gives only zeros. So a
 * record is read to its end, and then checked once, before anything is done with it.
 */
#pragma once

#include "util/buffer.h"

void encode_u8(struct buffer *out, uint8_t value);
void encode_u16(struct buffer *out, uint16_t value);
void encode_u32(struct buffer *out, uint32_t value);
void encode_u64(struct buffer *out, uint64_t value);

/* With its length in front. */
void encode_blob(struct buffer *out, const void *data, size_t length);
void encode_text(struct buffer *out, const char *text);

struct decoder {
	const uint8_t *at;
	size_t left;
	bool spoilt;
};

struct decoder decoder_of(const void *data, size_t length);

uint8_t decode_u8(struct decoder *in);
uint16_t decode_u16(struct decoder *in);
uint32_t decode_u32(struct decoder *in);
uint64_t decode_u64(struct decoder *in);

/* What buffer_add() wrote. */
void decode_bytes(struct decoder *in, void *data, size_t length);

/* A decoder for the blob's contents. */
struct decoder decode_blob(struct decoder *in);

/* Text that holds a NUL, or does not fit, spoils the decoder. */
void decode_text(struct decoder *in, char *text, size_t size);

/* A count of items that take at least this many bytes each. One that cannot be true gives 0. */
uint32_t decode_count(struct decoder *in, size_t least_item_size);

/* Whether everything was there, and nothing more. */
bool decoder_is_done(const struct decoder *in);
