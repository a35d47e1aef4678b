/* "verify": the verifier, run again over the routes that are in force. */
#include "routing/check/verify.h"
#include "sm/control/commands/commands.h"
#include "sm/control/view_copy.h"

struct verification {
	struct view_copy copy;
	struct verdict verdict;
	bool passed;
	bool written; /* the manager had nothing left to write when the copy was made */
};

static void release_verification(void *state)
{
	view_copy_free(&((struct verification *)state)->copy);
}

static void run_verifier(struct call *call)
{
	struct verification *verification = call->state;

	/* One thread, so that a repair that comes meanwhile has the other cores. */
	verification->passed = verify_tables(&verification->copy.fabric, &verification->copy.tables,
					     1, &verification->verdict);
}

static void report_verdict(struct call *call)
{
	const struct verification *verification = call->state;
	const struct verdict *verdict = &verification->verdict;
	struct report *report = &call->report;

	report_bool(report, "verified", verification->passed);
	report_bool(report, "written", verification->written);
	report_uint(report, "unreachable", verdict->unreachable);
	report_uint(report, "forwarding_loops", verdict->forwarding_loops);
	report_bool(report, "credit_loop", verdict->credit_loop);
	if (!verification->passed)
		call_fail(call, "%s", verdict->evidence.text);
	else if (call->sm->alarm.text[0])
		call_fail(call, "the last routes that were planned are sound, but: %s",
			  call->sm->alarm.text);
}

static void copy_view(struct call *call)
{
	struct verification *verification = call->state;

	verification->written = sm_is_converged(call->sm);
	if (view_copy_step(&verification->copy, call->console))
		call_work(call, run_verifier, report_verdict);
	else
		call_next(call, copy_view);
}

void command_verify(struct call *call)
{
	if (!call_needs_view(call) || !call_take_turn(call, TURN_COPY, command_verify))
		return;
	call_state(call, sizeof(struct verification), release_verification);
	copy_view(call);
}
