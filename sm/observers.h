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
bool observers_have_room(struct sm *sm, const struct config *config, struct error *error);

/* True if any raises an alarm. */
bool observers_are_alarmed(struct sm *sm, struct error *alarm);
