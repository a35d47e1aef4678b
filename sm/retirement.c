#include "sm/retirement.h"

#include "sm/election/election.h"
#include "sm/replication/replication.h"
#include "sm/subnet/agenda.h"

#define LONGEST_FLUSH (250 * MSEC)

enum retirement_phase {
	RETIREMENT_SERVING,
	RETIREMENT_FLUSHING,
	RETIREMENT_YIELDING,
	RETIREMENT_OVER,
};

struct retirement {
	struct sm *sm;
	enum retirement_phase phase;
	usec_t flush_until;
	void (*retired)(void *context);
	void *context;
};

struct retirement *retirement_create(struct sm *sm)
{
	struct retirement *retirement = xmalloc(sizeof(*retirement));

	*retirement = (struct retirement){ .sm = sm };
	return retirement;
}

void retirement_destroy(struct retirement *retirement)
{
	free(retirement);
}

static void change_phase(struct retirement *retirement, enum retirement_phase phase)
{
	retirement->phase = phase;
	agenda_wake(retirement->sm->core.agenda);
}

void sm_retire(struct sm *sm, void (*retired)(void *context), void *context)
{
	struct retirement *retirement = sm->parts->retirement;

	retirement->retired = retired;
	retirement->context = context;
	retirement->flush_until = env_now(sm->env) + LONGEST_FLUSH;
	change_phase(retirement, RETIREMENT_FLUSHING);
}

static void flush(struct retirement *retirement)
{
	struct sm *sm = retirement->sm;

	if (env_now(sm->env) < retirement->flush_until &&
	    !replication_is_flushed(sm->core.replication)) {
		agenda_wake_at(sm->core.agenda, retirement->flush_until);
		return;
	}
	election_yield(sm->parts->election);
	change_phase(retirement, RETIREMENT_YIELDING);
}

void retirement_review(struct retirement *retirement, bool is_lingering)
{
	if (retirement->phase == RETIREMENT_FLUSHING) {
		flush(retirement);
	} else if (retirement->phase == RETIREMENT_YIELDING && !is_lingering) {
		change_phase(retirement, RETIREMENT_OVER);
		election_retire(retirement->sm->parts->election, retirement->retired,
				retirement->context);
	}
}
