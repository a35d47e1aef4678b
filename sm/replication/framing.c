#include "sm/replication/framing.h"

#include <zstd.h>

#include "util/codec.h"

enum {
	WORTH_COMPRESSING = 4096,
	COMPRESSION_LEVEL = 1,
	HEADER_SIZE = 8, /* the length in the stream; that of the message, or 0 if it is plain */
};

void framing_append(struct buffer *stream, const struct buffer *message)
{
	size_t room = message->length;
	void *packed = room >= WORTH_COMPRESSING ? xmalloc(room) : NULL;
	size_t length =
		packed ? ZSTD_compress(packed, room, message->data, room, COMPRESSION_LEVEL) : 0;
	bool is_packed = packed && !ZSTD_isError(length);

	encode_u32(stream, is_packed ? length : message->length);
	encode_u32(stream, is_packed ? message->length : 0);
	buffer_add(stream, is_packed ? packed : message->data,
		   is_packed ? length : message->length);
	free(packed);
}

bool framing_is_ready(const struct buffer *stream)
{
	struct decoder in = decoder_of(stream->data, stream->length);
	uint32_t length = decode_u32(&in);

	decode_u32(&in);
	return !in.spoilt && (length <= in.left || length > MAX_MESSAGE_SIZE);
}

static bool unpack(const void *packed, size_t length, size_t full_length, struct buffer *message)
{
	if (full_length > MAX_MESSAGE_SIZE ||
	    ZSTD_getFrameContentSize(packed, length) != full_length)
		return false;

	void *full = xmalloc(full_length);
	bool is_whole = ZSTD_decompress(full, full_length, packed, length) == full_length;

	if (is_whole)
		buffer_add(message, full, full_length);
	free(full);
	return is_whole;
}

enum framing_result framing_take(struct buffer *stream, struct buffer *message)
{
	if (!framing_is_ready(stream))
		return FRAMING_INCOMPLETE;

	struct decoder in = decoder_of(stream->data, stream->length);
	uint32_t length = decode_u32(&in);
	uint32_t full_length = decode_u32(&in);

	if (length > MAX_MESSAGE_SIZE)
		return FRAMING_NONSENSE;
	if (!full_length)
		buffer_add(message, in.at, length);
	else if (!unpack(in.at, length, full_length, message))
		return FRAMING_NONSENSE;
	buffer_drop_front(stream, HEADER_SIZE + length);
	return FRAMING_WHOLE;
}
