/* What answers on the control socket while the daemon waits for a port, and so has no console. */
#pragma once

#include "cli/syntax.h"
#include "sm/control/console.h"

/* Embed one and fill it in; the callback uses container_of(). */
struct stand_in {
	struct error waiting_for;
	/* False if the configuration is refused. */
	bool (*reload)(struct stand_in *stand_in, bool dry_run, struct error *error);
};

/* Does a reload, and refuses all else with what the daemon waits for. It finishes at once. */
void stand_in_answer(struct stand_in *stand_in, const struct request *request,
		     struct caller *caller);
