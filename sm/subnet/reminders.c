#include "sm/subnet/reminders.h"

static void ring(struct timer *timer)
{
	struct reminders *reminders = container_of(timer, struct reminders, timer);
	struct reminder *waiting = reminders->list.at;
	uint32_t count = reminders->list.count;
	usec_t now = env_now(reminders->env);

	/* The list is taken over first, since callbacks set new reminders. */
	reminders->list.at = NULL;
	reminders_clear(reminders);
	for (uint32_t i = 0; i < count; i++) {
		if (waiting[i].when > now)
			reminders_set(reminders, waiting[i].port, waiting[i].when);
		else
			reminders->due(reminders, waiting[i].port);
	}
	free(waiting);
}

void reminders_init(struct reminders *reminders, struct env *env,
		    void (*due)(struct reminders *reminders, uint32_t port))
{
	*reminders = (struct reminders){ .env = env, .due = due, .timer.fire = ring };
}

void reminders_clear(struct reminders *reminders)
{
	env_timer_stop(reminders->env, &reminders->timer);
	vec_free(&reminders->list);
	map_free(&reminders->by_port);
}

void reminders_set(struct reminders *reminders, uint32_t port, usec_t when)
{
	uint32_t index = map_get(&reminders->by_port, port);

	if (index == NONE) {
		map_put(&reminders->by_port, port, reminders->list.count);
		vec_push(&reminders->list, ((struct reminder){ port, when }));
	} else if (when < reminders->list.at[index].when) {
		reminders->list.at[index].when = when;
	}
	env_timer_start_by(reminders->env, &reminders->timer, when);
}
