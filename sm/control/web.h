/* The status page and the metrics, over HTTP. Every route only reads. */
#pragma once

#include "sm/control/console.h"

struct event_base;

/* 'address' is as http_create() takes it. NULL if it cannot listen. */
struct web *web_create(struct event_base *base, struct console *console, const struct sm *sm,
		       const char *address, struct error *error);
void web_destroy(struct web *web);
