/* A time for each of many ports, on one timer. Embed one; the callback uses container_of(). */
#pragma once

#include "util/env.h"
#include "util/map.h"
#include "util/vec.h"

struct reminder {
	uint32_t port;
	usec_t when;
};

struct reminders {
	struct env *env;
	void (*due)(struct reminders *reminders, uint32_t port);
	VEC(struct reminder) list; /* the owner may read it */
	struct map by_port;
	struct timer timer;
};

void reminders_init(struct reminders *reminders, struct env *env,
		    void (*due)(struct reminders *reminders, uint32_t port));

/* Forgets them all, and frees what they took. More may be set afterwards. */
void reminders_clear(struct reminders *reminders);

/* A port has one at most: the earlier stays. */
void reminders_set(struct reminders *reminders, uint32_t port, usec_t when);
