/* Telling the observers, and asking them. */
#pragma once

#include "sm/sm.h"

/* Calls one callback of each observer that has it. */
#define NOTIFY(sm, event, ...)                                              \
	do {                                                                \
		struct sm_observer *observer_;                              \
		TAILQ_FOREACH(observer_, &(sm)->observers, link)            \
			if (observer_->event)                               \
				observer_->event(observer_, ##__VA_ARGS__); \
	} while (0)

/* False if any refuses the configuration. */
bool observers_have_room(struct sm *sm, const struct config *config, unsigned pkey,
			 struct error *error);

typedef VEC(struct error) alarm_vec;

/* Appends a text for each observer that can raise an alarm; "" if it does not. */
void observers_list_alarms(struct sm *sm, alarm_vec *texts);
