#include "sm/control/relay.h"

#include "cli/protocol.h"
#include "sm/control/commands/commands.h"

/* For a link to the master to open. */
#define LINK_PATIENCE (10 * SECOND)

enum {
	MAX_RELAYED = 256
};

/* On the master: a standby's command. */
struct relayed {
	struct caller caller;
	struct console *console;
	struct call *call;
	uint64_t ticket;
	struct buffer output;
	LIST_ENTRY(relayed) link;
};

static bool changes_state(enum command command)
{
	switch (command) {
	case COMMAND_DRAIN:
	case COMMAND_UNDRAIN:
	case COMMAND_PARTITION_ADD:
	case COMMAND_PARTITION_REMOVE:
	case COMMAND_PARTITION_SET:
	case COMMAND_PORT_RESET:
	case COMMAND_PORT_DISABLE:
	case COMMAND_PORT_ENABLE:
	case COMMAND_MEMBER_ADD:
	case COMMAND_MEMBER_REMOVE:
	case COMMAND_JOB_ADD:
	case COMMAND_JOB_REMOVE:
	case COMMAND_FORGET:
	case COMMAND_CLEAR:
	case COMMAND_REPLACE:
	case COMMAND_RESOLVE:
		return true;
	default:
		return false;
	}
}

/* Nothing has been sent yet. A report in plain text adds nothing to what is put in it. */
static void restart_report(struct call *call, bool is_json)
{
	report_free(&call->report);
	report_start(&call->report, is_json);
}

static void fail_here(struct call *call, enum error_code code, const char *why)
{
	restart_report(call, call->caller->json);
	call_refuse(call, code, "%s", why);
}

static void await_answer(struct call *call)
{
	if (!call->ticket)
		return;
	if (!sm_may_get_answer(call->sm, call->ticket) || !call_poll(call, await_answer))
		fail_here(call, ERROR_UNFINISHED,
			  "the master has not answered, so the change may or may not have "
			  "been made; run the command again");
}

static uint64_t ask_master(struct call *call)
{
	struct buffer request = { 0 };

	encode_u8(&request, call->caller->json);
	encode_text(&request, call_who(call));
	encode_blob(&request, call->words.data, call->words.length);

	uint64_t ticket = sm_ask_master(call->sm, &request);

	buffer_free(&request);
	return ticket;
}

bool relay_takes(struct call *call, step_fn *again)
{
	bool is_relayed = call->caller->is_standby;
	bool has_waited = call->waiting_since != NEVER;

	if (is_relayed && (!changes_state(call->request.command) || call->sm->state != SM_MASTER)) {
		call_refuse(call, ERROR_NOT_MASTER,
			    "that manager is no longer the master; try again");
		return true;
	}
	if (!changes_state(call->request.command) || !sm_follows_ibsmd(call->sm)) {
		if (has_waited)
			restart_report(call, call->caller->json);
		return false;
	}
	restart_report(call, false);
	call->ticket = ask_master(call);
	if (call->ticket)
		call_poll(call, await_answer);
	else if (has_waited && env_now(call->sm->env) - call->waiting_since >= LINK_PATIENCE)
		fail_here(call, ERROR_NOT_MASTER,
			  "this manager is a standby, and has no link to the master; nothing "
			  "has changed; see \"ibsmctl status\"");
	else
		call_poll(call, again);
	return true;
}

/* It goes to a terminal, so of the control characters only a report's own may pass. */
static void add_output(struct buffer *out, struct decoder text)
{
	while (text.left) {
		char byte = (char)decode_u8(&text);

		if ((unsigned char)byte < ' ' && byte != '\n' && byte != *CELL_SEPARATOR)
			byte = '?';
		buffer_add(out, &byte, 1);
	}
}

void relay_deliver(struct console *console, uint64_t ticket, struct decoder answer)
{
	struct decoder output = decode_blob(&answer);
	struct error failure;
	struct call *call;

	decode_text(&answer, failure.text, sizeof(failure.text));
	TAILQ_FOREACH(call, &console->calls, link) {
		if (call->ticket != ticket || !decoder_is_done(&answer))
			continue;
		call->ticket = 0;
		add_output(&call->report.out, output);
		if (failure.text[0])
			call_fail(call, "%s", failure.text);
	}
}

static bool collect(struct caller *caller, const char *data, size_t length)
{
	buffer_add(&container_of(caller, struct relayed, caller)->output, data, length);
	return true;
}

static void answer(struct console *console, uint64_t ticket, const struct buffer *output,
		   const char *failure)
{
	struct buffer answer = { 0 };

	encode_blob(&answer, output->data, output->length);
	encode_text(&answer, failure ? failure : "");
	sm_answer_standby(console->sm, ticket, &answer);
	buffer_free(&answer);
}

static void release(struct relayed *relayed)
{
	LIST_REMOVE(relayed, link);
	relayed->console->relayed_count--;
	buffer_free(&relayed->output);
	free(relayed);
}

static void finished(struct caller *caller, const char *failure)
{
	struct relayed *relayed = container_of(caller, struct relayed, caller);

	answer(relayed->console, relayed->ticket, &relayed->output, failure);
	release(relayed);
}

void relay_serve(struct console *console, uint64_t ticket, struct decoder request)
{
	bool json = decode_u8(&request);
	struct label who;

	decode_text(&request, who.text, sizeof(who.text));
	text_sanitize(who.text, who.text, strlen(who.text));

	struct decoder words = decode_blob(&request);

	if (!decoder_is_done(&request) || words.left > MAX_REQUEST_SIZE ||
	    console->relayed_count == MAX_RELAYED) {
		answer(console, ticket, &(struct buffer){ 0 },
		       "the master cannot take the command now; nothing has changed");
		return;
	}

	struct relayed *relayed = xmalloc(sizeof(*relayed));

	*relayed = (struct relayed){
		.caller = { .who = text_label("%.100s at a standby", who.text),
			    .json = json,
			    .is_standby = true,
			    .write = collect,
			    .finish = finished },
		.console = console,
		.ticket = ticket,
	};
	LIST_INSERT_HEAD(&console->relayed, relayed, link);
	console->relayed_count++;
	relayed->call = console_call(console, &relayed->caller, (const char *)words.at, words.left);
}

void relay_stop(struct console *console)
{
	for (struct relayed *relayed = LIST_FIRST(&console->relayed), *next; relayed;
	     relayed = next) {
		next = LIST_NEXT(relayed, link);
		call_abandon(relayed->call);
		release(relayed);
	}
}
