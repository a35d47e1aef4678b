/* "multicast": the groups, or the members of one. */
#include <arpa/inet.h>

#include "sm/control/commands/commands.h"

/* Copies, since hosts join and leave between steps. */
struct group_row {
	struct sa_group group; /* its members are not ours to read */
	uint32_t member_count;
};

struct member_row {
	struct sa_member member;
	uint32_t group; /* its place in 'groups' */
};

struct member_listing {
	VEC(struct group_row) groups;
	VEC(struct member_row) members;
};

static void release_listing(void *state)
{
	struct member_listing *listing = state;

	vec_free(&listing->groups);
	vec_free(&listing->members);
}

static int compare_groups(const void *first, const void *second)
{
	const struct sa_group *a = first, *b = second;

	return a->mlid != b->mlid ? COMPARE(a->mlid, b->mlid) : memcmp(a->mgid, b->mgid, GID_SIZE);
}

static void report_group_row(struct report *report, const struct group_row *row)
{
	const struct sa_group *group = &row->group;

	report_row(report);
	report_text(report, "mgid", sa_gid_text(group->mgid).text);
	report_hex16(report, "mlid", group->mlid);
	report_hex16(report, "pkey", group->pkey);
	report_uint(report, "mtu", mtu_bytes(group->mtu));
	report_rate(report, "rate", rate_code_nominal(group->rate));
	report_uint(report, "sl", group->sl);
	report_uint(report, "member_count", row->member_count);
	report_bool(report, "configured", group->standing);
	report_details(report);
	report_text(report, "qkey", text_label("0x%08x", group->qkey).text);
	report_close(report);
}

static void report_join_state(struct report *report, uint8_t state)
{
	static const char *const names[] = { "full", "non-member", "send-only", "send-only-full" };
	struct buffer text = { 0 };

	for (unsigned bit = 0; bit < ARRAY_SIZE(names); bit++)
		if (state >> bit & 1)
			buffer_printf(&text, "%s%s", text.length ? "," : "", names[bit]);
	report_text(report, "join_state", buffer_text(&text));
	buffer_free(&text);
}

static void report_members(struct call *call)
{
	const struct member_listing *listing = call->state;
	struct report *report = &call->report;

	for (uint32_t end = MIN(call->cursor + ROWS_PER_STEP, listing->members.count);
	     call->cursor < end; call->cursor++) {
		const struct member_row *row = &listing->members.at[call->cursor];

		report_row(report);
		report_text(report, "mgid",
			    sa_gid_text(listing->groups.at[row->group].group.mgid).text);
		call_report_port(call, "member",
				 map_get(&call->fabric->port_by_guid, row->member.port_guid));
		report_guid(report, "guid", row->member.guid);
		report_join_state(report, row->member.join_state);
		report_close(report);
	}
	if (call->cursor < listing->members.count)
		call_next(call, report_members);
}

static void report_groups(struct call *call)
{
	const struct member_listing *listing = call->state;

	for (uint32_t end = MIN(call->cursor + ROWS_PER_STEP, listing->groups.count);
	     call->cursor < end; call->cursor++)
		report_group_row(&call->report, &listing->groups.at[call->cursor]);
	if (call->cursor < listing->groups.count) {
		call_next(call, report_groups);
		return;
	}
	report_close(&call->report);
	if (!listing->groups.count)
		report_say(&call->report, "No multicast groups.");
	if (call->request.operands.count) {
		call->cursor = 0;
		report_table(&call->report, "members");
		call_next(call, report_members);
	}
}

static bool is_named(const struct sa_group *group, const char *text)
{
	uint8_t mgid[GID_SIZE];
	uint64_t mlid;

	if (inet_pton(AF_INET6, text, mgid) == 1)
		return !memcmp(mgid, group->mgid, GID_SIZE);
	return text_parse_number(text, &mlid) && mlid == group->mlid;
}

void command_multicast(struct call *call)
{
	const char *wanted = call->request.operands.count ? call->request.operands.at[0] : NULL;
	struct member_listing *listing = call_state(call, sizeof(*listing), release_listing);
	const struct sa_group *group;

	if (!call_needs_view(call))
		return;
	for (uint32_t index = 0; (group = sa_group_at(call->console->sa, index)); index++) {
		if (wanted && !is_named(group, wanted))
			continue;
		for (uint32_t i = 0; wanted && i < group->members.count; i++)
			vec_push(&listing->members, ((struct member_row){ group->members.at[i],
									  listing->groups.count }));
		vec_push(&listing->groups, ((struct group_row){ *group, group->members.count }));
	}
	if (!wanted) {
		vec_sort(&listing->groups, compare_groups);
	} else if (!listing->groups.count) {
		call_refuse(call, ERROR_NOT_FOUND,
			    "no multicast group has the MGID or MLID \"%.64s\"", wanted);
		return;
	}
	report_table(&call->report, "groups");
	call_next(call, report_groups);
}
