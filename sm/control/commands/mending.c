/* "forget", "clear" and "replace": what an operator says after work on the hardware. */
#include "fabric/link_ends.h"
#include "sm/control/commands/commands.h"
#include "util/file.h"

enum {
	MAX_SCANNED_FILE = 64 << 20
};

struct mending {
	struct place place; /* the one that is retired, or cleared */
	uint64_t new_guid;
	VEC(uint64_t) old_guids;
};

static void release_mending(void *state)
{
	vec_free(&((struct mending *)state)->old_guids);
}

static struct mending *mending_of(struct call *call)
{
	return call->state ? call->state
			   : call_state(call, sizeof(struct mending), release_mending);
}

static bool find_remembered(struct call *call, const char *text, struct place *place)
{
	struct error error;

	return call_recall(call, text, place, &error) || call_pass_on(call, &error);
}

static void report_forgotten(struct call *call)
{
	if (mending_of(call)->place.node_guid)
		call_report_place(call, "forgotten", &mending_of(call)->place);
	else
		report_say(&call->report, "All that was missing is forgotten.");
}

void command_forget(struct call *call)
{
	bool is_all = request_option(&call->request, "--all");
	struct place *place = &mending_of(call)->place;
	struct label text;
	struct error error;

	if (is_all == (call->request.operands.count > 0)) {
		call_refuse(call, ERROR_INVALID, "name a node or a cable, or else give --all");
		return;
	}
	if (!call_needs_plan(call, command_forget) || !call_may_change(call, command_forget))
		return;
	if (!is_all &&
	    (!call_join_operands(call, &text) || !find_remembered(call, text.text, place)))
		return;
	if (is_all ? sm_forget_all_missing(call->sm, &error)
		   : sm_forget(call->sm, place->node_guid, place->number, &error))
		call_await_change(call, report_forgotten);
	else
		call_pass_on(call, &error);
}

static void report_cleared(struct call *call)
{
	call_report_place(call, "cleared", &mending_of(call)->place);
	call_await_effect(call, NULL);
}

void command_clear(struct call *call)
{
	const struct fabric *fabric = call->fabric;
	index_vec ports = { 0 };
	struct target target;
	struct label text;
	struct error error;

	if (!call_needs_view(call) || !call_join_operands(call, &text) ||
	    !call_may_change(call, command_clear) || !call_find(call, text.text, &target))
		return;
	node_foreach_port(port, &fabric->nodes.at[target.node]) {
		if (target.port != NONE && target.port != port)
			continue;
		vec_push(&ports, port);
		if (link_other_end(fabric, port) != NONE)
			vec_push(&ports, link_other_end(fabric, port));
	}
	mending_of(call)->place = target_place(fabric, target);
	if (sm_clear_errors(call->sm, &ports, &error))
		call_await_change(call, report_cleared);
	else
		call_pass_on(call, &error);
	vec_free(&ports);
}

static bool names_old_guid(const struct mending *mending, char *line)
{
	uint64_t guid;

	for (const char *word; (word = text_next_word(&line, " \t,=/"));)
		vec_foreach(old, &mending->old_guids)
			if (text_parse_guid(word, &guid) && guid == *old)
				return true;
	return false;
}

/* The lines themselves are not shown, since any of them could hold a key. */
static unsigned report_lines_to_edit(struct call *call, const char *path)
{
	struct buffer text = { 0 };
	unsigned count = 0, number = 1;
	struct error ignored;

	if (!path || !file_read_text(path, MAX_SCANNED_FILE, &text, &ignored))
		return 0;
	for (char *cursor = text.data, *line; cursor && (line = text_next_line(&cursor));
	     number++) {
		line[strcspn(line, "#")] = '\0';
		if (!names_old_guid(call->state, line))
			continue;
		report_row(&call->report);
		report_text(&call->report, "file_to_edit", path);
		report_uint(&call->report, "line", number);
		report_close(&call->report);
		count++;
	}
	buffer_free(&text);
	return count;
}

static void report_replaced(struct call *call)
{
	const struct mending *mending = call->state;

	report_guid(&call->report, "old_guid", mending->place.node_guid);
	report_guid(&call->report, "new_guid", mending->new_guid);
	report_table(&call->report, "lines_to_edit");

	unsigned count = report_lines_to_edit(call, call->console->source->path) +
			 report_lines_to_edit(call, call->sm->config->node_name_map);

	report_close(&call->report);
	if (count)
		report_say(&call->report,
			   "Put the new GUIDs in those lines, and run \"ibsmctl reload\".");
}

static void carry_over(struct call *call)
{
	const struct mending *mending = call->state;
	struct error error;

	if (!roster_find(roster_of(call->sm->core.state), mending->place.node_guid))
		call_await_convergence(call, report_replaced);
	else if (!call_may_change(call, carry_over))
		return;
	else if (sm_replace(call->sm, mending->place.node_guid, mending->new_guid, &error))
		call_await_change(call, carry_over);
	else
		call_pass_on(call, &error);
}

void command_replace(struct call *call)
{
	const char *const *operands = call->request.operands.at;
	struct mending *mending = mending_of(call);
	struct target new;

	if (!call_needs_plan(call, command_replace) ||
	    !find_remembered(call, operands[0], &mending->place) ||
	    !call_find(call, operands[1], &new))
		return;

	const struct roster_node *old =
		roster_find(roster_of(call->sm->core.state), mending->place.node_guid);

	mending->new_guid = call->fabric->nodes.at[new.node].guid;
	vec_push(&mending->old_guids, old->guid);
	vec_foreach(port, &old->ports)
		if (port->guid)
			vec_push(&mending->old_guids, port->guid);
	carry_over(call);
}
