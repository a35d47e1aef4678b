#include "sm/control/stand_in.h"

#include "cli/report.h"

static bool run(struct stand_in *stand_in, const struct request *request, struct report *report,
		struct error *error)
{
	bool dry_run = request_option(request, "--dry-run");

	if (request->command != COMMAND_RELOAD)
		return error_set(error, "the daemon is waiting for a port: %s",
				 stand_in->waiting_for.text);
	if (!stand_in->reload(stand_in, dry_run, error))
		return false;
	report_bool(report, dry_run ? "valid" : "reloaded", true);
	report_say(report, "The daemon is waiting for a port, so nothing is written.");
	return true;
}

void stand_in_answer(struct stand_in *stand_in, const struct request *request,
		     struct caller *caller)
{
	struct report report = { 0 };
	struct error error;

	report_start(&report, caller->json);
	if (run(stand_in, request, &report, &error)) {
		report_finish(&report);
		caller->write(caller, report.out.data, report.out.length);
		caller->finish(caller, NULL);
	} else {
		caller->finish(caller, error.text);
	}
	report_free(&report);
}
