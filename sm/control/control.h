/* The daemon's face to operators: the control socket, and the HTTP server if it is configured. */
#pragma once

#include "cli/protocol.h"
#include "sm/control/stand_in.h"

struct event_base;

/*
 * 'socket_path' is NULL to listen on nothing. NULL if the path cannot be used, or a live daemon has
 * it. SIGPIPE must be ignored.
 */
struct control *control_create(struct event_base *base, const char *socket_path,
			       struct stand_in *stand_in, struct error *error);

/* Ends the stand-in's part. Call it before the manager's first timer, for its events. */
void control_attach(struct control *control, const struct console_setup *setup);

/* Removes the socket. Call it before the manager, the SA or the monitor is destroyed. */
void control_destroy(struct control *control);
