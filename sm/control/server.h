/* The control socket: it carries commands to the console, and their output back. */
#pragma once

#include "sm/control/stand_in.h"

struct event_base;

/* NULL if the path cannot be used, or a live daemon has it. A dead daemon's is taken over. */
struct server *server_create(struct event_base *base, struct stand_in *stand_in, const char *path,
			     struct error *error);

/* From now on, commands go to the console and not to the stand-in. */
void server_attach(struct server *server, struct console *console);

/* Removes the socket. */
void server_destroy(struct server *server);
