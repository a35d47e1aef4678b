/* "qos": the classes, the tables that each kind of port gets, and the shares that result. */
#include <math.h>

#include "qos/advice.h"
#include "sm/control/commands/commands.h"

enum {
	MAX_KINDS = 64
};

struct port_kind {
	struct port_shape shape;
	uint32_t ports;
	struct vl_tables tables;
	struct error warning;
	struct class_share *shares;
	unsigned share_count;
};

struct inventory {
	struct qos_policy *policy;
	uint32_t end; /* of the ports to look at */
	VEC(struct port_kind) kinds;
	advice_vec advice;
};

static void release_inventory(void *state)
{
	struct inventory *inventory = state;

	vec_foreach(kind, &inventory->kinds)
		free(kind->shares);
	vec_free(&inventory->kinds);
	vec_free(&inventory->advice);
	qos_policy_release(inventory->policy);
}

static void report_class(struct report *report, const struct traffic_class *class)
{
	report_row(report);
	report_text(report, "class", class->name);
	report_uint(report, "sl", class->sl);
	report_bool(report, "strict", class->strict);
	report_share(report, "share", class->share ? (double)class->share / WHOLE_LINK : NAN);
	report_optional(report, "mtu_limit", mtu_bytes(class->mtu), class->mtu);
	report_rate(report, "rate_limit", rate_code_nominal(class->rate));
	report_duration(report, "lifetime",
			class->lifetime == NONE ? NEVER : lifetime_of_code(class->lifetime));
	report_close(report);
}

static void report_sl2vl(struct report *report, const struct vl_tables *tables)
{
	struct buffer text = { 0 };

	for (unsigned sl = 0; tables->has_sl2vl && sl < SL_COUNT; sl++)
		buffer_printf(&text, "%s%u", sl ? "," : "", tables->sl2vl[sl]);
	report_text(report, "sl2vl", text.data);
	buffer_free(&text);
}

static void report_kind(struct report *report, const struct port_kind *kind, unsigned number)
{
	report_row(report);
	report_uint(report, "kind", number);
	report_text(report, "role", port_role_name(kind->shape.role));
	report_uint(report, "port_count", kind->ports);
	report_uint(report, "lanes", kind->shape.vls);
	report_uint(report, "mtu", mtu_bytes(kind->shape.mtu));
	report_optional(report, "high_limit", kind->tables.high_limit, kind->tables.has_high_limit);
	report_sl2vl(report, &kind->tables);
	report_remark(report, "warning", kind->warning.text);
	report_close(report);
}

static void report_entries(struct report *report, unsigned number, const char *table,
			   const struct arbitration_entry *entries)
{
	struct buffer text = { 0 };

	for (unsigned i = 0; i < MAX_ARBITRATION_ENTRIES; i++)
		if (entries[i].weight)
			buffer_printf(&text, "%s%u:%u", text.length ? "," : "", entries[i].vl,
				      entries[i].weight);
	report_row(report);
	report_uint(report, "kind", number);
	report_text(report, "table", table);
	report_text(report, "entries", buffer_text(&text));
	report_close(report);
	buffer_free(&text);
}

static void report_arbitration(struct report *report, const struct port_kind *kind, unsigned number)
{
	if (kind->tables.has_arbitration) {
		report_entries(report, number, "high", kind->tables.high);
		report_entries(report, number, "low", kind->tables.low);
	}
}

static void report_shares(struct report *report, const struct port_kind *kind, unsigned number)
{
	for (unsigned i = 0; i < kind->share_count; i++) {
		const struct class_share *share = &kind->shares[i];

		report_row(report);
		report_uint(report, "kind", number);
		report_text(report, "class", share->name);
		report_uint(report, "sl", share->sl);
		report_uint(report, "lane", share->vl);
		report_bool(report, "strict", share->strict);
		report_bool(report, "shares_lane", share->shares_vl);
		report_share(report, "wanted", share->wanted > 0 ? share->wanted / 100 : NAN);
		report_share(report, "gets", share->strict ? NAN : share->share / 100);
		report_share(report, "gets_with_strict_busy", share->loaded_share / 100);
		report_close(report);
	}
}

static bool is_named(const struct port_kind *kind, unsigned sl)
{
	for (unsigned i = 0; i < kind->share_count; i++)
		if (kind->shares[i].sl == sl)
			return true;
	return false;
}

/* Where the SLs go that no class names: a row for each VL that carries some. */
static void report_other_sls(struct report *report, const struct port_kind *kind, unsigned number)
{
	for (unsigned vl = 0; kind->share_count && vl <= DROP_VL; vl++) {
		struct buffer sls = { 0 }, classes = { 0 };

		for (unsigned sl = 0; sl < SL_COUNT; sl++)
			if (kind->tables.sl2vl[sl] == vl && !is_named(kind, sl))
				buffer_printf(&sls, "%s%u", sls.length ? "," : "", sl);
		for (unsigned i = 0; i < kind->share_count; i++)
			if (kind->shares[i].vl == vl)
				buffer_printf(&classes, "%s%s", classes.length ? "," : "",
					      kind->shares[i].name);
		if (sls.length) {
			report_row(report);
			report_uint(report, "kind", number);
			report_text(report, "unnamed_sls", sls.data);
			report_uint(report, "lane", vl);
			report_text(report, "travel_with", classes.data);
			report_close(report);
		}
		buffer_free(&sls);
		buffer_free(&classes);
	}
}

static void report_advice(struct report *report, const advice_vec *advice)
{
	report_table(report, "warnings");
	vec_foreach(warning, advice) {
		report_row(report);
		report_text(report, "warning", warning->text);
		report_close(report);
	}
	report_close(report);
}

static void report_each_kind(struct call *call, const char *key,
			     void (*add_rows)(struct report *report, const struct port_kind *kind,
					      unsigned number))
{
	const struct inventory *inventory = call->state;

	report_table(&call->report, key);
	for (uint32_t i = 0; i < inventory->kinds.count; i++)
		add_rows(&call->report, &inventory->kinds.at[i], i + 1);
	report_close(&call->report);
}

static void report_inventory(struct call *call)
{
	const struct inventory *inventory = call->state;
	bool configured = false;

	report_table(&call->report, "classes");
	vec_foreach(class, &inventory->policy->classes)
		report_class(&call->report, class);
	report_close(&call->report);
	report_each_kind(call, "port_kinds", report_kind);
	report_each_kind(call, "shares", report_shares);
	report_each_kind(call, "unnamed_sls", report_other_sls);
	report_each_kind(call, "arbitration", report_arbitration);
	report_advice(&call->report, &inventory->advice);
	vec_foreach(kind, &inventory->kinds)
		configured |= kind->tables.has_sl2vl || kind->tables.has_arbitration;
	if (!configured)
		report_say(&call->report,
			   "No lane tables are configured, so no traffic is favoured.");
}

static int compare_kinds(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct port_shape));
}

static void compile(struct call *call)
{
	struct inventory *inventory = call->state;

	inventory->advice = qos_advice(inventory->policy);
	vec_sort(&inventory->kinds, compare_kinds);
	vec_foreach(kind, &inventory->kinds) {
		vls_compile(inventory->policy, &kind->shape, &kind->tables, &kind->warning);
		kind->share_count =
			vls_class_shares(inventory->policy, &kind->shape, &kind->shares);
	}
}

static void count_port(struct inventory *inventory, struct port_shape shape)
{
	vec_foreach(kind, &inventory->kinds) {
		if (!compare_kinds(&kind->shape, &shape)) {
			kind->ports++;
			return;
		}
	}
	if (inventory->kinds.count < MAX_KINDS)
		vec_push(&inventory->kinds, ((struct port_kind){ .shape = shape, .ports = 1 }));
}

static void count_ports(struct call *call)
{
	struct inventory *inventory = call->state;
	const struct subnet *subnet = &call->sm->subnet;

	for (uint32_t end = MIN(call->cursor + PORTS_PER_STEP, inventory->end); call->cursor < end;
	     call->cursor++)
		if (fabric_is_attached(call->fabric, call->cursor) &&
		    subnet_knows_port(subnet, call->cursor) &&
		    !subnet_is_base_port0(subnet, call->cursor))
			count_port(inventory, subnet_port_shape(subnet, call->cursor));
	if (call->cursor < inventory->end)
		call_next(call, count_ports);
	else
		call_work(call, compile, report_inventory);
}

void command_qos(struct call *call)
{
	struct target target = { NONE, NONE };

	if (!call_needs_view(call) ||
	    (call->request.operands.count &&
	     !call_find(call, call->request.operands.at[0], &target)) ||
	    !call_take_turn(call, TURN_COPY, command_qos))
		return;

	struct inventory *inventory = call_state(call, sizeof(*inventory), release_inventory);

	inventory->policy = qos_policy_share(call->sm->config->qos);
	inventory->end = call->fabric->ports.count;
	if (target.port != NONE) {
		call->cursor = target.port;
		inventory->end = target.port + 1;
	} else if (target.node != NONE) {
		call->cursor = fabric_port(call->fabric, target.node, 0);
		inventory->end = call->cursor + call->fabric->nodes.at[target.node].port_count + 1;
	}
	count_ports(call);
}
