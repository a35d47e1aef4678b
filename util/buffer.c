#include "util/buffer.h"

#include <stdio.h>

/* Makes room for 'length' more bytes and a NUL, and returns where they go. */
static char *make_room(struct buffer *buffer, size_t length)
{
	if (!buffer->data || buffer->length + length >= buffer->space) {
		buffer->space = MAX(2 * buffer->space, buffer->length + length + 64);
		buffer->data = xreallocarray(buffer->data, buffer->space, 1);
	}
	return buffer->data + buffer->length;
}

void buffer_add(struct buffer *buffer, const void *data, size_t length)
{
	char *end = make_room(buffer, length);

	if (length)
		memcpy(end, data, length);
	end[length] = '\0';
	buffer->length += length;
}

void buffer_puts(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list args)
{
	char *end = make_room(buffer, 0);
	size_t room = buffer->space - buffer->length;
	va_list again;

	va_copy(again, args);

	int length = vsnprintf(end, room, format, args);

	assert(length >= 0);
	if ((size_t)length >= room)
		vsnprintf(make_room(buffer, length), length + 1, format, again);
	va_end(again);
	buffer->length += length;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	buffer_vprintf(buffer, format, args);
	va_end(args);
}

void buffer_truncate(struct buffer *buffer, size_t length)
{
	if (length < buffer->length) {
		buffer->length = length;
		buffer->data[length] = '\0';
	}
}

void buffer_drop_front(struct buffer *buffer, size_t length)
{
	if (length == buffer->length) {
		buffer_free(buffer);
		return;
	}
	buffer->length -= length;
	memmove(buffer->data, buffer->data + length, buffer->length + 1);
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}
