/*
 * What ibsmctl and the daemon say over the control socket: frames, each a type byte, a 32-bit
 * big-endian length, and that many bytes. A connection carries one command.
 *
 * The client sends FRAME_FILE if the command reads a file, and then one request. The daemon sends
 * any number of FRAME_OUTPUT, and then FRAME_END.
 */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "util/bytes.h"

#define CONTROL_DEFAULT_SOCKET RUNSTATEDIR "/ibsmd/ibsmd.sock"

enum frame_type {
	FRAME_FILE = 'F',
	FRAME_TEXT_REQUEST = 'T', /* the command's words, each ended by a NUL */
	FRAME_JSON_REQUEST = 'J',
	FRAME_OUTPUT = 'O',
	FRAME_END = 'E', /* empty for success; otherwise why the command failed */
};

enum {
	FRAME_HEADER_SIZE = 5,
	MAX_REQUEST_SIZE = 1 << 20,
	MAX_FILE_SIZE = 64 << 20,
};

static inline void frame_header(uint8_t *header, enum frame_type type, uint32_t length)
{
	header[0] = type;
	put_be32(header + 1, length);
}

static inline uint32_t frame_length(const uint8_t *header)
{
	return get_be32(header + 1);
}

static inline bool protocol_address(const char *path, struct sockaddr_un *address,
				    struct error *error)
{
	size_t length = strlen(path);

	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	if (!length || length >= sizeof(address->sun_path))
		return error_set(error, "the path of a socket takes 1 to %zu bytes",
				 sizeof(address->sun_path) - 1);
	memcpy(address->sun_path, path, length);
	return true;
}
