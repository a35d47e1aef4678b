/* The parts of the manager, for the files that join them. Each keeps its state to itself. */
#pragma once

#include "sm/sm.h"

struct sm_parts {
	/* These are replaced whenever our role changes, so nothing of the old role goes on. */
	struct discovery *discovery;
	struct peers *peers;
	struct program *program;
	struct flaps *flaps;
	struct disabling *disabling;
	struct audit *audit;
	struct round *round;
	struct takeover *takeover;

	/* These last as long as the manager. */
	struct election *election;
	struct sm_info *sm_info;
	struct summary *summary;
	struct alarms *alarms;
	struct changes *changes;
	struct draining *draining;
	struct damage *damage;
	struct retirement *retirement;
	struct doubting *doubting;
	struct lockout *lockout;
	struct lifecycle *lifecycle;
};
