/* "disputes" and "resolve": what managers could not settle among themselves. */
#include <strings.h>

#include "sm/control/commands/commands.h"

/* A line of a stored file parts its fields by tabs too. */
static void report_line(struct report *report, const char *line)
{
	char *text = xstrdup(line);

	for (char *tab = text; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	text_sanitize(text, text, strlen(text));
	report_text(report, "entry", text);
	free(text);
}

void command_disputes(struct call *call)
{
	struct report *report = &call->report;
	dispute_vec disputes = { 0 };

	sm_list_disputes(call->sm, &disputes);
	if (!disputes.count)
		report_say(report, "No change is in dispute.");
	report_table(report, "disputes");
	vec_foreach(dispute, &disputes) {
		report_row(report);
		report_text(report, "file", dispute->document);
		report_text(report, "outcome", dispute->is_in_force ? "kept" : "set-aside");
		report_line(report, dispute->line);
		report_close(report);
	}
	report_close(report);
	if (disputes.count)
		report_say(report, "Make again the changes that you still want, and then run "
				   "\"ibsmctl resolve disputes\".");
	vec_free(&disputes);
}

static void report_resolved(struct call *call)
{
	report_text(&call->report, "resolved", call->request.operands.at[0]);
	call_await_effect(call, NULL);
}

static bool has_disputes(const struct sm *sm)
{
	dispute_vec disputes = { 0 };

	sm_list_disputes(sm, &disputes);

	bool any = disputes.count;

	vec_free(&disputes);
	return any;
}

/* Each stored file takes a change of its own. */
static void resolve_disputes(struct call *call)
{
	struct error error;

	if (!call_may_change(call, resolve_disputes))
		return;
	if (!has_disputes(call->sm))
		report_resolved(call);
	else if (sm_resolve_disputes(call->sm, &error))
		call_await_change(call, resolve_disputes);
	else
		call_pass_on(call, &error);
}

void command_resolve(struct call *call)
{
	const char *what = call->request.operands.at[0];
	bool keep_found = !strcasecmp(what, "found");
	struct error error;

	if (!strcasecmp(what, "disputes")) {
		resolve_disputes(call);
		return;
	}
	if (!keep_found && strcasecmp(what, "stored") != 0) {
		call_refuse(call, ERROR_INVALID,
			    "expected found, stored or disputes, not \"%.64s\"", what);
		return;
	}
	if (sm_is_checking_keys(call->sm) && call_poll(call, command_resolve))
		return;
	if (!call_may_change(call, command_resolve))
		return;
	if (sm_resolve_keys(call->sm, keep_found, &error))
		call_await_change(call, report_resolved);
	else
		call_pass_on(call, &error);
}
