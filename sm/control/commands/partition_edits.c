/* "partition add", "member add" and their opposites. A change is stored, and then written. */
#include "qos/partitions.h"
#include "sm/control/commands/commands.h"

struct editing {
	selector_vec members; /* those that the command names, sorted */
	struct label asked, name;
	unsigned pkey; /* 0 until the partition is known */
	bool grants;
};

static void release_editing(void *state)
{
	struct editing *editing = state;

	vec_free(&editing->members);
}

static bool lacks_key(const struct port_assignment *port, unsigned pkey)
{
	for (unsigned i = 0; i < port->pkey_count; i++)
		if ((port->pkeys[i] & PKEY_BASE_MASK) == pkey)
			return false;
	return true;
}

/* A member that matches nothing gets the key when it comes, but it may as well be mistyped. */
static void report_unmatched(struct call *call)
{
	const struct editing *editing = call->state;
	struct report *report = &call->report;
	struct error why;

	for (uint32_t end = MIN(call->cursor + ROWS_PER_STEP, editing->members.count);
	     call->cursor < end; call->cursor++) {
		const struct selector *member = &editing->members.at[call->cursor];

		if (selector_matches_now(member, call->fabric, &why))
			continue;
		report_row(report);
		report_text(report, "unmatched_member", selector_name(member).text);
		report_text(report, "why", why.text);
		report_close(report);
	}
	if (call->cursor < editing->members.count)
		call_next(call, report_unmatched);
}

/* There was room for the key, but a port may refuse it, or a host have come meanwhile. */
static void confirm_keys(struct call *call)
{
	const struct editing *editing = call->state;
	uint32_t count = call->fabric->ports.count;

	for (uint32_t end = MIN(call->cursor + PORTS_PER_STEP, count); call->cursor < end;
	     call->cursor++) {
		const struct port_assignment *port = &call->sm->assigned.ports.at[call->cursor];

		if (port->in_service && lacks_key(port, editing->pkey) &&
		    selectors_match(&editing->members, call->fabric, call->cursor)) {
			struct place place = place_of(call->fabric, call->cursor);

			call_refuse(call, ERROR_UNFINISHED,
				    "the change is stored, but %s has not taken the key; see "
				    "\"ibsmctl events\"",
				    names_place(call->sm->names, &place).text);
			return;
		}
	}
	if (call->cursor < count) {
		call_next(call, confirm_keys);
		return;
	}
	call->cursor = 0;
	report_table(&call->report, "unmatched_members");
	report_unmatched(call);
}

/* One that is removed is known only before the change, and one that is added only after it. */
static void note_partition(struct call *call)
{
	struct editing *editing = call->state;
	const struct partition *partition =
		partition_named(call->sm->config->partitions, editing->asked.text);

	if (partition) {
		editing->name = text_label("%s", partition->name);
		editing->pkey = partition->pkey;
	}
}

static void report_edit(struct call *call)
{
	const struct editing *editing = call->state;

	note_partition(call);
	report_text(&call->report, "name", editing->name.text);
	report_hex16(&call->report, "pkey", editing->pkey);
	call_await_effect(call, editing->grants ? confirm_keys : NULL);
}

/* An edit that waits for this can be checked for room. */
static bool will_soon_know_the_fabric(const struct sm *sm)
{
	if (sm->state == SM_DISCOVERING)
		return sm->subnet.fabric.switches.count || sm->subnet.local_port == NONE;
	return sm->state == SM_MASTER && !sm->view.fabric && !sm_is_converged(sm);
}

void call_edit_partitions(struct call *call, const struct partition_edit *edit, step_fn *again)
{
	bool grants = edit->action == PARTITION_ADD || edit->action == PARTITION_ADD_MEMBERS;

	if (grants && will_soon_know_the_fabric(call->sm) && call_poll(call, again))
		return;
	if (sm_is_checking_keys(call->sm) && call_poll(call, again))
		return;
	if (!call_may_change(call, again))
		return;

	struct editing *editing = call_state(call, sizeof(*editing), release_editing);
	struct error error;

	editing->grants = grants;
	editing->asked = text_label("%s", edit->name);
	note_partition(call);
	if (config_parse_members(edit, &editing->members, &error) &&
	    sm_edit_partitions(call->sm, edit, &error))
		call_await_change(call, report_edit);
	else
		call_pass_on(call, &error);
}

/* Members are not looked up by name: a host sets its own description, so that must not grant. */
static void edit(struct call *call, enum partition_action action, step_fn *again)
{
	const struct request *request = &call->request;
	const char *membership = request_option(request, "--membership");
	struct partition_edit edit = {
		.action = action,
		.name = request->operands.at[0],
		.pkey = request_option(request, "--pkey"),
		.ipoib_mtu = request_option(request, "--ipoib-mtu"),
		.ipoib_rate = request_option(request, "--ipoib-rate"),
		.no_ipoib = request_option(request, "--no-ipoib"),
		.index0 = request_option(request, "--index0"),
		.mtu = request_option(request, "--mtu"),
		.rate = request_option(request, "--rate"),
		.class = request_option(request, "--class"),
		.sl = request_option(request, "--sl"),
		.members = request->operands.at + 1,
		.member_count = request->operands.count - 1,
		.membership = membership ? membership_parse(membership) : MEMBER_FULL,
		.members_index0 = action != PARTITION_ADD && request_option(request, "--index0"),
		.is_exclusive = request_option(request, "--exclusive"),
	};

	call_edit_partitions(call, &edit, again);
}

void command_partition_set(struct call *call)
{
	edit(call, PARTITION_SET, command_partition_set);
}

void command_partition_add(struct call *call)
{
	const char *second = call->request.operands.count > 1 ? call->request.operands.at[1] : "";
	uint64_t number;

	/* It would be taken for a GUID, and the partition would silently get another key. */
	if (text_parse_number(second, &number) && number <= UINT16_MAX)
		call_refuse(call, ERROR_INVALID, "%.64s looks like a P_Key; give it with --pkey",
			    second);
	else
		edit(call, PARTITION_ADD, command_partition_add);
}

void command_partition_remove(struct call *call)
{
	const char *name = call->request.operands.at[0];
	struct partition removed;

	if (partition_named(call->sm->config->partitions, name) ||
	    !sm_find_removed_partition(call->sm, name, &removed)) {
		edit(call, PARTITION_REMOVE, command_partition_remove);
		return;
	}
	report_text(&call->report, "name", removed.name);
	report_hex16(&call->report, "pkey", removed.pkey);
	call_await_convergence(call, NULL);
}

void command_member_add(struct call *call)
{
	edit(call, PARTITION_ADD_MEMBERS, command_member_add);
}

void command_member_remove(struct call *call)
{
	edit(call, PARTITION_REMOVE_MEMBERS, command_member_remove);
}
