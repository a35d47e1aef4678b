#include "sm/control/events.h"

#define STORING_DELAY (500 * MSEC) /* lines come in bursts, during which there is better to do */

static void append(struct events *events, const struct logged_event *event, bool is_stored)
{
	events->is_stored[events->count % CHRONICLE_SIZE] = is_stored;
	logged_event_set(&events->ring[events->count++ % CHRONICLE_SIZE], event);
}

static void store(struct events *events)
{
	if (events->first_unstored == events->count || !sm_may_remember(events->sm))
		return;

	struct chronicle *chronicle = chronicle_of(events->sm->core.state);
	uint32_t place = chronicle_next_place(chronicle);

	for (uint64_t number = MAX(events->first_unstored, events_oldest(events));
	     number < events->count; number++) {
		if (events->is_stored[number % CHRONICLE_SIZE])
			continue;
		logged_event_set(&chronicle->places[place], events_at(events, number));
		events->known_dates[place] = chronicle->places[place].date;
		place = (place + 1) % CHRONICLE_SIZE;
	}
	events->first_unstored = events->count;
	sm_remember_events(events->sm);
}

static void store_due(struct timer *timer)
{
	struct events *events = container_of(timer, struct events, timer);

	if (events->sm->state == SM_MASTER && !sm_may_remember(events->sm))
		env_timer_start(events->sm->env, timer, STORING_DELAY);
	store(events);
}

void events_add(struct events *events, int level, const char *text)
{
	struct sm *sm = events->sm;
	struct logged_event event = { env_date(sm->env), MAX(level, LOG_ERR),
				      sm->transport->port_guid, xstrdup(text) };

	append(events, &event, false);
	free(event.text);
	if (!timer_is_set(&events->timer))
		env_timer_start(sm->env, &events->timer, STORING_DELAY);
}

void events_catch_up(struct events *events)
{
	const struct chronicle *chronicle = chronicle_of(events->sm->core.state);
	uint32_t oldest = chronicle_next_place(chronicle);

	for (uint32_t i = 0; i < CHRONICLE_SIZE; i++) {
		uint32_t place = (oldest + i) % CHRONICLE_SIZE;
		const struct logged_event *event = &chronicle->places[place];

		if (event->text && event->date != events->known_dates[place])
			append(events, event, true);
		events->known_dates[place] = event->date;
	}
}

void events_start(struct events *events, struct sm *sm)
{
	events->sm = sm;
	events->timer.fire = store_due;
	events_catch_up(events);
}

void events_stop(struct events *events)
{
	store(events);
	env_timer_stop(events->sm->env, &events->timer);
	for (size_t i = 0; i < CHRONICLE_SIZE; i++)
		free(events->ring[i].text);
}
