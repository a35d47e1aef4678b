#include "sm/observers.h"

void sm_observe(struct sm *sm, struct sm_observer *observer)
{
	TAILQ_INSERT_TAIL(&sm->observers, observer, link);
}

void sm_unobserve(struct sm *sm, struct sm_observer *observer)
{
	TAILQ_REMOVE(&sm->observers, observer, link);
}

bool observers_have_room(struct sm *sm, const struct config *config, unsigned pkey,
			 struct error *error)
{
	struct sm_observer *observer;

	TAILQ_FOREACH(observer, &sm->observers, link)
		if (observer->has_room && !observer->has_room(observer, config, pkey, error))
			return false;
	return true;
}

void observers_list_alarms(struct sm *sm, alarm_vec *texts)
{
	struct sm_observer *observer;

	TAILQ_FOREACH(observer, &sm->observers, link) {
		struct error alarm;

		if (!observer->is_alarmed)
			continue;
		if (!observer->is_alarmed(observer, &alarm))
			alarm.text[0] = '\0';
		vec_push(texts, alarm);
	}
}
