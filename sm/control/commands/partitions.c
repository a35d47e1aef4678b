/* "partitions": what the policy says, and which ports hold each key now. */
#include "qos/partitions.h"
#include "sm/control/commands/commands.h"

struct holders {
	uint32_t full, limited;
};

struct catalogue {
	struct partition_policy *policy; /* a copy, since a reload may come between steps */
	const struct partition *chosen;	 /* NULL for all */
	struct holders *holders;	 /* by P_Key */
};

static void release_catalogue(void *state)
{
	struct catalogue *copy = state;

	partitions_free(copy->policy);
	free(copy->holders);
}

/* NULL unless it is an end port whose table we know. */
static const struct port_assignment *keys_of(const struct call *call, uint32_t port)
{
	const struct port_assignment *state = &call->sm->assigned.ports.at[port];

	return state->pkeys && fabric_is_end_port(call->fabric, port) &&
			       fabric_is_attached(call->fabric, port)
		       ? state
		       : NULL;
}

static void report_holder(struct call *call, uint32_t port, unsigned pkey)
{
	const struct port_assignment *keys = keys_of(call, port);
	struct report *report = &call->report;

	for (unsigned index = 0; keys && index < keys->pkey_count; index++) {
		if ((keys->pkeys[index] & PKEY_BASE_MASK) != pkey)
			continue;
		report_row(report);
		call_report_port(call, "port", port);
		report_guid(report, "port_guid", call->fabric->ports.at[port].guid);
		report_text(report, "membership",
			    membership_name(keys->pkeys[index] & PKEY_FULL ? MEMBER_FULL
									   : MEMBER_LIMITED));
		report_uint(report, "index", index);
		report_close(report);
	}
}

static void report_holders(struct call *call)
{
	const struct catalogue *copy = call->state;
	uint32_t count = call->uses_indices ? call->fabric->ports.count : 0;

	for (uint32_t end = MIN(call->cursor + PORTS_PER_STEP, count); call->cursor < end;
	     call->cursor++)
		report_holder(call, call->cursor, copy->chosen->pkey);
	if (call->cursor < count)
		call_next(call, report_holders);
}

static const char *source_name(bool run_time)
{
	return run_time ? "run-time" : "file";
}

static void report_match(struct call *call, const struct selector *member)
{
	struct error why;
	bool matches = selector_matches_now(member, call->fabric, &why);

	report_bool(&call->report, "matches", matches);
	report_text(&call->report, "why_not", matches ? NULL : why.text);
}

static uint32_t count_unmatched(const struct partition *partition, const struct fabric *fabric)
{
	uint32_t count = 0;
	struct error ignored;

	vec_foreach(member, &partition->members)
		if (!selector_matches_now(&member->selector, fabric, &ignored))
			count++;
	return count;
}

static void report_members(struct call *call)
{
	const struct partition *partition = ((struct catalogue *)call->state)->chosen;
	struct report *report = &call->report;

	for (uint32_t end = MIN(call->cursor + ROWS_PER_STEP, partition->members.count);
	     call->cursor < end; call->cursor++) {
		const struct member *member = &partition->members.at[call->cursor];

		report_row(report);
		report_text(report, "member", selector_name(&member->selector).text);
		report_text(report, "membership", membership_name(member->membership));
		report_text(report, "source", source_name(member->run_time));
		if (call->uses_indices)
			report_match(call, &member->selector);
		report_details(report);
		report_bool(report, "index0", member->index0 || partition->index0);
		report_close(report);
	}
	if (call->cursor < partition->members.count) {
		call_next(call, report_members);
		return;
	}
	report_close(report);
	report_table(report, "ports");
	call->cursor = 0;
	call_next(call, report_holders);
}

static void report_partition(struct call *call, const struct partition *partition)
{
	const struct catalogue *copy = call->state;
	const struct partition_terms *terms = &partition->terms;
	struct report *report = &call->report;

	report_row(report);
	report_text(report, "name", partition->name);
	report_hex16(report, "pkey", partition->pkey);
	report_text(report, "source", source_name(partition->run_time));
	report_bool(report, "ipoib", partition->ipoib);
	report_uint(report, "member_count", partition->members.count);
	if (call->uses_indices) {
		report_uint(report, "full_ports", copy->holders[partition->pkey].full);
		report_uint(report, "limited_ports", copy->holders[partition->pkey].limited);
		report_uint(report, "unmatched_members", count_unmatched(partition, call->fabric));
	}
	report_details(report);
	report_bool(report, "index0", partition->index0);
	report_uint(report, "ipoib_mtu", mtu_bytes(partition->ipoib_mtu));
	report_rate(report, "ipoib_rate", rate_code_nominal(partition->ipoib_rate));
	report_optional(report, "mtu", terms->mtu ? mtu_bytes(terms->mtu) : 0, terms->mtu);
	report_rate(report, "rate", rate_code_nominal(terms->rate));
	report_remark(report, "class", terms->class);
	report_optional(report, "sl", terms->sl, terms->has_sl);
	report_close(report);
}

static void report_partitions(struct call *call)
{
	const struct catalogue *copy = call->state;
	uint32_t count = copy->policy->partitions.count;

	if (copy->chosen) {
		report_partition(call, copy->chosen);
		report_close(&call->report);
		report_table(&call->report, "members");
		call_next(call, report_members);
		return;
	}
	for (uint32_t end = MIN(call->cursor + ROWS_PER_STEP, count); call->cursor < end;
	     call->cursor++)
		report_partition(call, &copy->policy->partitions.at[call->cursor]);
	if (call->cursor < count)
		call_next(call, report_partitions);
}

static void count_holders(struct call *call)
{
	struct catalogue *copy = call->state;
	uint32_t count = call->uses_indices ? call->fabric->ports.count : 0;

	for (uint32_t end = MIN(call->cursor + PORTS_PER_STEP, count); call->cursor < end;
	     call->cursor++) {
		const struct port_assignment *keys = keys_of(call, call->cursor);

		for (unsigned i = 0; keys && i < keys->pkey_count; i++) {
			struct holders *holders = &copy->holders[keys->pkeys[i] & PKEY_BASE_MASK];

			++*(keys->pkeys[i] & PKEY_FULL ? &holders->full : &holders->limited);
		}
	}
	if (call->cursor < count) {
		call_next(call, count_holders);
		return;
	}
	call->cursor = 0;
	report_table(&call->report, "partitions");
	report_partitions(call);
}

const struct partition *partition_named(const struct partition_policy *policy, const char *text)
{
	const struct partition *partition = partitions_by_name(policy, text);
	uint64_t pkey;

	if (!partition && text_parse_number(text, &pkey) && pkey <= UINT16_MAX)
		return partitions_by_pkey(policy, pkey);
	return partition;
}

void command_partitions(struct call *call)
{
	const char *name = call->request.operands.count ? call->request.operands.at[0] : NULL;
	struct catalogue *copy = call_state(call, sizeof(*copy), release_catalogue);

	copy->policy = partitions_copy(call->sm->config->partitions);
	copy->holders = xcalloc(PKEY_BASE_MASK + 1, sizeof(*copy->holders));
	copy->chosen = name ? partition_named(copy->policy, name) : NULL;
	if (name && !copy->chosen)
		call_refuse(call, ERROR_NOT_FOUND, "no partition has the name or P_Key \"%.64s\"",
			    name);
	else if (!call->sm->view.fabric || call_needs_view(call))
		count_holders(call);
}
