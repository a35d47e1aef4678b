#include "util/codec.h"

#include <string.h>

static void encode_number(struct buffer *out, uint64_t value, unsigned size)
{
	uint8_t bytes[sizeof(value)];

	for (unsigned i = 0; i < size; i++)
		bytes[i] = value >> 8 * (size - 1 - i);
	buffer_add(out, bytes, size);
}

void encode_u8(struct buffer *out, uint8_t value)
{
	encode_number(out, value, sizeof(value));
}

void encode_u16(struct buffer *out, uint16_t value)
{
	encode_number(out, value, sizeof(value));
}

void encode_u32(struct buffer *out, uint32_t value)
{
	encode_number(out, value, sizeof(value));
}

void encode_u64(struct buffer *out, uint64_t value)
{
	encode_number(out, value, sizeof(value));
}

void encode_blob(struct buffer *out, const void *data, size_t length)
{
	encode_u32(out, length);
	if (length)
		buffer_add(out, data, length);
}

void encode_text(struct buffer *out, const char *text)
{
	encode_blob(out, text, strlen(text));
}

struct decoder decoder_of(const void *data, size_t length)
{
	return (struct decoder){ .at = data, .left = length };
}

static void spoil(struct decoder *in)
{
	in->spoilt = true;
	in->left = 0;
}

/* Steps over that many bytes, and returns them; NULL if there are none to return. */
static const uint8_t *take(struct decoder *in, size_t length)
{
	const uint8_t *start = in->at;

	if (length > in->left)
		spoil(in);
	if (in->spoilt || !length)
		return NULL;
	in->at += length;
	in->left -= length;
	return start;
}

static uint64_t decode_number(struct decoder *in, unsigned size)
{
	const uint8_t *bytes = take(in, size);
	uint64_t value = 0;

	for (unsigned i = 0; bytes && i < size; i++)
		value = value << 8 | bytes[i];
	return value;
}

uint8_t decode_u8(struct decoder *in)
{
	return decode_number(in, sizeof(uint8_t));
}

uint16_t decode_u16(struct decoder *in)
{
	return decode_number(in, sizeof(uint16_t));
}

uint32_t decode_u32(struct decoder *in)
{
	return decode_number(in, sizeof(uint32_t));
}

uint64_t decode_u64(struct decoder *in)
{
	return decode_number(in, sizeof(uint64_t));
}

void decode_bytes(struct decoder *in, void *data, size_t length)
{
	const uint8_t *bytes = take(in, length);

	if (bytes)
		memcpy(data, bytes, length);
	else if (length)
		memset(data, 0, length);
}

struct decoder decode_blob(struct decoder *in)
{
	uint32_t length = decode_u32(in);
	const uint8_t *bytes = take(in, length);

	return (struct decoder){ .at = bytes, .left = bytes ? length : 0, .spoilt = in->spoilt };
}

void decode_text(struct decoder *in, char *text, size_t size)
{
	struct decoder blob = decode_blob(in);
	size_t length = blob.left;

	if (length >= size || (length && memchr(blob.at, '\0', length))) {
		spoil(in);
		length = 0;
	}
	decode_bytes(&blob, text, length);
	text[length] = '\0';
}

uint32_t decode_count(struct decoder *in, size_t least_item_size)
{
	uint32_t count = decode_u32(in);

	if (count <= in->left / least_item_size)
		return count;
	spoil(in);
	return 0;
}

bool decoder_is_done(const struct decoder *in)
{
	return !in->spoilt && !in->left;
}
