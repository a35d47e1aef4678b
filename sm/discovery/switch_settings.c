#include "sm/discovery/switch_settings.h"

#include "sm/subnet/journal.h"
#include "sm/subnet/refusals.h"

enum {
	FAILURES_BY_CHANCE = 1
};

/* The fields that a switch can do without. */
enum switch_option {
	OPTION_MULTICAST_TOP = 1 << 0,
	OPTION_LIFETIME = 1 << 1,
	ALL_OPTIONS = OPTION_MULTICAST_TOP | OPTION_LIFETIME,
};

struct switch_wishes {
	uint16_t top;
	uint8_t suspected; /* options left out of the next Set, to see whether it is then taken */
	uint8_t needless;  /* options that it refused, and works as well without */

	/*
	 * Options that it acknowledged but did not keep, and these values, which are not repeated.
	 */
	uint8_t ignored;
	uint8_t ignored_lifetime;
	uint16_t ignored_multicast_top;
};

struct switch_settings {
	const struct core *core;
	VEC(struct switch_wishes) switches; /* by switch index */
	uint16_t multicast_top;
};

struct switch_settings *switch_settings_create(const struct core *core)
{
	struct switch_settings *settings = xcalloc(1, sizeof(*settings));

	settings->core = core;
	return settings;
}

void switch_settings_destroy(struct switch_settings *settings)
{
	vec_free(&settings->switches);
	free(settings);
}

static struct switch_wishes *wishes_for(struct switch_settings *settings, uint32_t node)
{
	vec_extend(&settings->switches, live_fabric(settings->core)->switches.count);
	return &settings->switches.at[node_at(settings->core, node)->switch_index];
}

void switch_settings_want_top(struct switch_settings *settings, uint32_t node, uint16_t top)
{
	wishes_for(settings, node)->top = MIN(top, subnet_lid_limit(settings->core->subnet, node));
}

bool switch_settings_want_multicast_top(struct switch_settings *settings, uint16_t mlid)
{
	bool is_new = mlid != settings->multicast_top;

	settings->multicast_top = mlid;
	return is_new;
}

void switch_settings_forget(struct switch_settings *settings, uint32_t node)
{
	*wishes_for(settings, node) = (struct switch_wishes){ 0 };
}

/* 0 if the switch is to be given none. */
static uint16_t multicast_top_for(const struct switch_settings *settings, uint32_t node,
				  const uint8_t *info)
{
	const struct core *core = settings->core;
	uint32_t room = wire_get(info, IB_SW_MCAST_FDB_CAP_F);

	if (!(subnet_capabilities(core->subnet, port0_of(core, node)) & CAP_MULTICAST_FDB_TOP))
		return 0;
	return MIN(settings->multicast_top, MAX_UNICAST_LID + room);
}

static unsigned options_lacking(struct switch_settings *settings, const struct config *config,
				uint32_t node, const uint8_t *info)
{
	const struct switch_wishes *wishes = wishes_for(settings, node);
	uint16_t multicast_top = multicast_top_for(settings, node, info);
	unsigned lacking = 0, hopeless = 0;

	if (config->switch_lifetime != wire_get(info, IB_SW_LIFE_TIME_F))
		lacking |= OPTION_LIFETIME;
	if (multicast_top && multicast_top != wire_get(info, IB_SW_MCAST_FDB_TOP_F))
		lacking |= OPTION_MULTICAST_TOP;

	if (config->switch_lifetime == wishes->ignored_lifetime)
		hopeless |= wishes->ignored & OPTION_LIFETIME;
	if (multicast_top == wishes->ignored_multicast_top)
		hopeless |= wishes->ignored & OPTION_MULTICAST_TOP;
	return lacking & ~hopeless;
}

static unsigned options_to_send(struct switch_settings *settings, uint32_t node)
{
	const struct core *core = settings->core;
	const struct switch_wishes *wishes = wishes_for(settings, node);
	unsigned options = ALL_OPTIONS & ~wishes->suspected & ~wishes->needless;

	if (refusal_rests(core->refusals, port0_of(core, node), REFUSES_LIFETIME))
		options &= ~OPTION_LIFETIME;
	if (refusal_rests(core->refusals, port0_of(core, node), REFUSES_MULTICAST_TOP))
		options &= ~OPTION_MULTICAST_TOP;
	return options;
}

bool switch_settings_apply(struct switch_settings *settings, const struct config *config,
			   uint32_t node, uint8_t *info)
{
	uint16_t top = wishes_for(settings, node)->top;

	if (!top)
		return false;

	uint16_t multicast_top = multicast_top_for(settings, node, info);
	unsigned options = options_to_send(settings, node);
	bool differs = top != switch_info_top(info) ||
		       options & options_lacking(settings, config, node, info);

	wire_set(info, IB_SW_LINEAR_FDB_TOP_F, top);
	if (options & OPTION_LIFETIME)
		wire_set(info, IB_SW_LIFE_TIME_F, config->switch_lifetime);
	if (options & OPTION_MULTICAST_TOP && multicast_top)
		wire_set(info, IB_SW_MCAST_FDB_TOP_F, multicast_top);
	return differs;
}

bool switch_settings_differ(struct switch_settings *settings, const struct config *config,
			    uint32_t node)
{
	uint8_t info[SMP_DATA_SIZE];

	memcpy(info, settings->core->subnet->nodes.at[node].switch_info, sizeof(info));
	return switch_settings_apply(settings, config, node, info);
}

void switch_settings_note_kept(struct switch_settings *settings, uint32_t node, const uint8_t *sent,
			       const uint8_t *kept)
{
	struct switch_wishes *wishes = wishes_for(settings, node);

	wishes->ignored = 0;
	wishes->ignored_lifetime = wire_get(sent, IB_SW_LIFE_TIME_F);
	wishes->ignored_multicast_top = wire_get(sent, IB_SW_MCAST_FDB_TOP_F);
	if (wishes->ignored_lifetime != wire_get(kept, IB_SW_LIFE_TIME_F))
		wishes->ignored |= OPTION_LIFETIME;
	if (wishes->ignored_multicast_top != wire_get(kept, IB_SW_MCAST_FDB_TOP_F))
		wishes->ignored |= OPTION_MULTICAST_TOP;
}

void switch_settings_note_failures(struct switch_settings *settings, uint32_t node,
				   unsigned failures)
{
	static const uint8_t turns[] = { OPTION_MULTICAST_TOP, OPTION_LIFETIME, ALL_OPTIONS };
	struct switch_wishes *wishes = wishes_for(settings, node);

	if (failures <= FAILURES_BY_CHANCE)
		wishes->suspected = 0;
	else
		wishes->suspected = turns[(failures - FAILURES_BY_CHANCE - 1) % ARRAY_SIZE(turns)];
}

void switch_settings_conclude(struct switch_settings *settings, uint32_t node)
{
	const struct core *core = settings->core;
	struct switch_wishes *wishes = wishes_for(settings, node);
	const uint8_t *info = core->subnet->nodes.at[node].switch_info;
	uint32_t port0 = port0_of(core, node);
	unsigned lacking = wishes->top ? options_lacking(settings, core->config, node, info) : 0;
	unsigned refused = wishes->suspected & lacking;

	wishes->suspected = 0;
	if (refused & OPTION_LIFETIME)
		refusal_note(core->refusals, port0, REFUSES_LIFETIME);
	else if (!(lacking & OPTION_LIFETIME))
		refusal_end(core->refusals, port0, REFUSES_LIFETIME);

	if (refused & OPTION_MULTICAST_TOP && !wire_get(info, IB_SW_MCAST_FDB_TOP_F)) {
		wishes->needless |= OPTION_MULTICAST_TOP; /* a top of 0 limits nothing */
		journal_event(core->journal, LOG_NOTICE,
			      "%s refuses MulticastFDBTop, and does not need it",
			      node_name(core, node).text);
	} else if (refused & OPTION_MULTICAST_TOP) {
		refusal_note(core->refusals, port0, REFUSES_MULTICAST_TOP);
	}
	if (!(lacking & ~wishes->needless & OPTION_MULTICAST_TOP))
		refusal_end(core->refusals, port0, REFUSES_MULTICAST_TOP);
}
