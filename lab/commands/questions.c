/* Commands about what managers have done, and whether the fabric works. */
#include "lab/commands/commands.h"
#include "lab/judge.h"

bool lab_do_watch_routes(struct lab_call *call)
{
	static const struct lab_choice settings[] = { { "on", LAB_WATCH_HOSTS },
						      { "off", LAB_WATCH_NONE },
						      { "all", LAB_WATCH_ALL },
						      { NULL, 0 } };
	size_t watch;

	if (!lab_take_choice(call, settings, &watch) || !lab_call_is_complete(call))
		return false;
	call->lab->watch_routes = watch;
	return true;
}

bool lab_do_watch_credit_loops(struct lab_call *call)
{
	static const struct lab_choice settings[] = { { "on", true },
						      { "off", false },
						      { NULL, 0 } };
	size_t on;

	if (!lab_take_choice(call, settings, &on) || !lab_call_is_complete(call))
		return false;
	call->lab->allow_credit_loops = !on;
	return true;
}

bool lab_do_violations(struct lab_call *call)
{
	uint64_t count = lab_violations(call->lab);

	if (!lab_call_is_complete(call))
		return false;
	vec_foreach(text, &call->lab->violations)
		buffer_printf(call->out, "%s\n", *text);
	return !count || error_set(call->error, "%" PRIu64 " recorded", count);
}

bool lab_do_reset(struct lab_call *call)
{
	if (!lab_call_is_complete(call))
		return false;
	lab_forget_violations(call->lab);
	call->lab->stats = (struct lab_stats){ 0 };
	return true;
}

/* The port that the fabric takes for its manager's, even if that manager has since exited. */
static uint32_t find_master(const struct lab *lab)
{
	uint32_t found = NONE;

	for (uint32_t port = 0; port < lab->fabric.ports.count; port++) {
		const struct lab_settings *set = &lab->ports[port].set;

		if (set->lid && set->lid == set->sm_lid &&
		    (found == NONE || lab->ports[port].is_sm))
			found = port;
	}
	return found;
}

bool lab_do_check(struct lab_call *call)
{
	static const struct lab_choice excuses[] = {
		{ "allow-held-links", LAB_ALLOW_HELD_LINKS },
		{ "allow-credit-loops", LAB_ALLOW_CREDIT_LOOPS },
		{ "allow-unkeyed-hosts", LAB_ALLOW_UNKEYED_HOSTS },
		{ NULL, 0 }
	};
	uint32_t master = find_master(call->lab);
	unsigned allow = 0;

	for (size_t excuse; *call->words; allow |= excuse)
		if (!lab_take_choice(call, excuses, &excuse))
			return false;
	if (master == NONE)
		return error_set(call->error, "no manager has configured the fabric");
	if (!lab_judge(call->lab, master, allow, call->error))
		return false;
	buffer_printf(call->out, "the fabric works; its master is at %s\n",
		      fabric_port_name(&call->lab->fabric, master).text);
	return true;
}

bool lab_do_stats(struct lab_call *call)
{
	const struct lab_stats *s = &call->lab->stats;
	const struct {
		const char *name;
		uint64_t value;
	} rows[] = {
		{ "smps", s->smps },
		{ "sets", s->sets },
		{ "lft-writes", s->lft_writes },
		{ "mft-writes", s->mft_writes },
		{ "port-writes", s->port_writes },
		{ "routes-changed", s->routes_changed },
		{ "gmps", s->gmps },
		{ "traps", s->traps },
		{ "vl15-drops", s->vl15_drops },
		{ "m-key-refusals", s->m_key_refusals },
		{ "reregistrations", s->reregistrations },
		{ "flaws-met", s->flaws_met },
		{ "now-us", call->lab->now },
		{ "last-fault-us", s->last_fault },
		{ "last-lft-write-us", s->last_lft_write },
		{ "last-activation-us", s->last_activation },
	};

	if (!lab_call_is_complete(call))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		buffer_printf(call->out, "%s %" PRIu64 "\n", rows[i].name, rows[i].value);
	return true;
}
