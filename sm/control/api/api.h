/* The listener for cloud controllers: who may ask, and how often. order.h has the routes. */
#pragma once

#include <event2/event.h>

#include "sm/control/console.h"

/* NULL if it cannot listen at the address of [api], or cannot use its certificate. */
struct api *api_create(struct event_base *base, struct console *console, struct error *error);
void api_destroy(struct api *api);

/* Reads the certificate and key again, for new connections. If that fails, the old ones stay. */
bool api_renew_certificate(struct api *api, struct error *error);
