/* opensm.conf: one "key value" on each line. */
#include <ctype.h>
#include <fnmatch.h>
#include <strings.h>

#include "config/config.h"
#include "config/values.h"
#include "ctl/import/importer.h"

enum {
	MAX_SETTINGS = 4096
};

/* How the value is written for ibsmd. */
enum form {
	AS_NUMBER,
	AS_HEXADECIMAL,
	AS_SECONDS,
	AS_MILLISECONDS,
	AS_VLS,
	AS_TIMEOUT,
	AS_LIFETIME,
	AS_MTU,
	AS_RATE,
	AS_TEXT,
};

static const struct carried {
	const char *key;
	enum form form;
	enum section_id section;
	const char *new_key;
	const char *needs; /* the option without which OpenSM ignores this one */
} carried[] = {
	{ "guid", AS_HEXADECIMAL, SECTION_MANAGER, "port", NULL },
	{ "sm_priority", AS_NUMBER, SECTION_MANAGER, "priority", NULL },
	{ "node_name_map_name", AS_TEXT, SECTION_MANAGER, "node_name_map", NULL },
	{ "sweep_interval", AS_SECONDS, SECTION_MANAGER, "sweep_interval", NULL },
	{ "subnet_prefix", AS_HEXADECIMAL, SECTION_SUBNET, "prefix", NULL },
	{ "lmc", AS_NUMBER, SECTION_SUBNET, "lmc", NULL },
	{ "sm_sl", AS_NUMBER, SECTION_SUBNET, "sm_sl", NULL },
	{ "max_neighbor_mtu", AS_MTU, SECTION_SUBNET, "mtu", NULL },
	{ "max_op_vls", AS_VLS, SECTION_SUBNET, "lanes", NULL },
	{ "subnet_timeout", AS_TIMEOUT, SECTION_SUBNET, "subnet_timeout", NULL },
	{ "packet_life_time", AS_LIFETIME, SECTION_SUBNET, "switch_lifetime", NULL },
	{ "head_of_queue_lifetime", AS_LIFETIME, SECTION_SUBNET, "head_of_queue_lifetime", NULL },
	{ "leaf_head_of_queue_lifetime", AS_LIFETIME, SECTION_SUBNET, "host_head_of_queue_lifetime",
	  NULL },
	{ "max_wire_smps", AS_NUMBER, SECTION_SMP, "window", NULL },
	{ "max_wire_smps_per_device", AS_NUMBER, SECTION_SMP, "device_window", NULL },
	{ "transaction_timeout", AS_MILLISECONDS, SECTION_SMP, "timeout", NULL },
	{ "transaction_retries", AS_NUMBER, SECTION_SMP, "retries", NULL },
	{ "routing_threads_num", AS_NUMBER, SECTION_ROUTING, "threads", NULL },
	{ "offsweep_balancing_window", AS_SECONDS, SECTION_ROUTING, "rebalance_after",
	  "offsweep_balancing_enabled" },
	{ "sm_key", AS_HEXADECIMAL, SECTION_SECURITY, "sm_key", NULL },
	{ "sa_key", AS_HEXADECIMAL, SECTION_SECURITY, "sa_key", NULL },
	{ "m_key_lease_period", AS_SECONDS, SECTION_SECURITY, "m_key_lease", NULL },
	{ "max_rate_enum", AS_RATE, SECTION_SA, "max_rate", NULL },
	{ "sa_etm_max_num_mcgs", AS_NUMBER, SECTION_SA, "max_groups_per_port",
	  "sa_enhanced_trust_model" },
	{ "sa_etm_max_num_srvcs", AS_NUMBER, SECTION_SA, "max_services_per_port",
	  "sa_enhanced_trust_model" },
	{ "sa_etm_max_num_event_subs", AS_NUMBER, SECTION_SA, "max_subscriptions_per_port",
	  "sa_enhanced_trust_model" },
	{ "perfmgr_sweep_time_s", AS_SECONDS, SECTION_HEALTH, "counter_interval", "perfmgr" },
};

/* Those that are TRUE or FALSE, and that the conversion reads. */
static const char *const switches[] = {
	"qos",
	"allow_both_pkeys",
	"no_partition_enforcement",
	"use_original_extended_sa_rates_only",
	"offsweep_balancing_enabled",
};

/* Others that code of their own deals with. */
static const char *const handled[] = {
	"routing_engine",	  "m_key",	  "partition_config_file",   "root_guid_file",
	"qos_policy_file",	  "torus_config", "per_module_logging_file", "prefix_routes_file",
	"m_key_protection_level", "fdr10",
};

static const struct carried *find_carried(const char *key)
{
	for (size_t i = 0; i < ARRAY_SIZE(carried); i++)
		if (!strcmp(carried[i].key, key))
			return &carried[i];
	return NULL;
}

static bool is_among(const char *key, const char *const *keys, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!strcmp(keys[i], key))
			return true;
	return false;
}

static bool is_secret(const char *key)
{
	return !fnmatch("*key", key, 0) || strstr(key, "seed") || strstr(key, "secret");
}

void importer_note_dropped(struct importer *importer, const struct opensm_setting *setting,
			   const char *advice)
{
	bool shown = !is_secret(setting->key) && *setting->value;

	importer->line = setting->line;
	importer_note(importer, "%.60s%s%.60s is not carried over%s%s", setting->key,
		      shown ? " " : "", shown ? setting->value : "", advice ? ": " : "",
		      advice ? advice : "");
}

static struct label number_in_form(enum form form, uint64_t number)
{
	switch (form) {
	case AS_HEXADECIMAL:
		return text_label("0x%016" PRIx64, number);
	case AS_SECONDS:
		return number ? text_label("%" PRIu64 "s", number) : text_label("never");
	case AS_MILLISECONDS:
		return text_label("%" PRIu64 "ms", number);
	case AS_VLS:
		return text_label("%u", vls_of_code(MIN(number, vls_code(MAX_DATA_VLS))));
	case AS_LIFETIME:
	case AS_TIMEOUT:
		if (form == AS_LIFETIME && number > LONGEST_LIFETIME)
			return text_label("never");
		return text_duration(lifetime_of_code(MIN(number, UINT8_MAX)));
	case AS_MTU:
		return text_label("%u", mtu_bytes(MIN(number, UINT8_MAX)));
	case AS_RATE:
		if (!rate_code_rank(MIN(number, UINT8_MAX)))
			return text_label("unknown");
		return value_rate_name(number);
	default:
		return text_label("%" PRIu64, number);
	}
}

/* NVIDIA's version takes a list of ports. */
static struct label first_port(struct importer *importer, const char *list)
{
	struct label first = text_label("%s", list);

	if (opensm_cut(first.text, ','))
		importer_note(importer,
			      "only the first guid is carried over: ibsmd runs on one port");
	return first;
}

/* The parser of ibsmd.conf judges the new value. */
static bool carry(struct importer *importer, const struct opensm_setting *setting,
		  const struct carried *option, struct error *error)
{
	struct label value = strcmp(setting->key, "guid") ? text_label("%s", setting->value)
							  : first_port(importer, setting->value);
	/*
	 * NVIDIA's default holds the links to fewer VLs than ibsmd's, and they should not change.
	 */
	bool is_nvidia = importer->is_nvidia && option->form != AS_VLS;
	uint64_t number = 0;

	if (option->form != AS_TEXT && !opensm_number(value.text, UINT64_MAX, &number, error))
		return is_secret(setting->key)
			       ? error_set(error, "%s is not a number", setting->key)
			       : error_prefix(error, "%s: ", setting->key);
	if (opensm_same_value(value.text, opensm_default(setting->key, is_nvidia)))
		return true;

	struct label converted = number_in_form(option->form, number);
	char *trial =
		xasprintf("[%s]\n%s = %s\n", config_sections[option->section], option->new_key,
			  option->form == AS_TEXT ? setting->value : converted.text);
	struct config *config = config_parse(trial, "", error);

	if (config)
		buffer_puts(&importer->sections[option->section], strchr(trial, '\n') + 1);
	else
		importer_note_dropped(importer, setting, strchr(error->text, ' ') + 1);
	if (config && option->needs && !importer_is_true(importer, option->needs))
		importer_note(importer,
			      "OpenSM ignores %s without \"%s TRUE\"; ibsmd will follow it, as %s",
			      setting->key, option->needs, option->new_key);
	config_free(config);
	free(trial);
	return true;
}

/* Defaults need no note, but for the features of NVIDIA's that jobs would miss. */
static bool needs_note(const struct importer *importer, const struct opensm_setting *setting)
{
	const char *initial = opensm_default(setting->key, importer->is_nvidia);

	if (!strcmp(setting->key, "sharp_enabled") || !strcmp(setting->key, "virt_enabled"))
		return true;
	return !opensm_same_value(setting->value, initial ? initial : "");
}

/* OpenSM takes every word but TRUE for FALSE. */
static void check_switch(struct importer *importer, const struct opensm_setting *setting)
{
	bool on;

	if (!text_parse_bool(setting->value, &on))
		importer_note(importer, "%s %.60s counts as FALSE, as in OpenSM", setting->key,
			      setting->value);
	else if (on && !setting->misspelt && strcmp(setting->value, "TRUE") != 0)
		importer_note(importer, "OpenSM takes %s %s for FALSE; ibsmd will take it for TRUE",
			      setting->key, setting->value);
}

static bool convert_setting(struct importer *importer, const struct opensm_setting *setting,
			    struct error *error)
{
	const char *key = setting->key;
	const struct carried *option = find_carried(key);
	bool is_switch = is_among(key, switches, ARRAY_SIZE(switches));
	bool lifts_enforcement = !strcmp(key, "part_enforce") && !strcasecmp(setting->value, "off");
	bool is_used = option || is_switch || lifts_enforcement || opensm_is_qos_table(key) ||
		       is_among(key, handled, ARRAY_SIZE(handled));

	/* Every line gets its note: some of these options have a line for each SL. */
	if (!is_used && needs_note(importer, setting))
		importer_note_dropped(importer, setting, opensm_advice(key));
	if (!is_used || importer_setting(importer, key) != setting)
		return true;
	importer->line = setting->line;
	if (setting->misspelt)
		importer_note(importer, "OpenSM 3.3 ignores this line, for its letter case or its "
					"equals sign; ibsmd will follow it");
	if (is_switch)
		check_switch(importer, setting);
	return !option || carry(importer, setting, option, error);
}

/* OpenSM tries each engine of a list in turn, so the first is the one that is meant. */
static void convert_engine(struct importer *importer)
{
	const struct opensm_setting *setting = importer_setting(importer, "routing_engine");

	if (!setting)
		return;

	struct label name =
		text_label("%.*s", (int)strcspn(setting->value, ", \t"), setting->value);
	bool adaptive = strcasestr(setting->value, "ar_") || strcasestr(setting->value, "dfp");
	const char *engine = "auto";

	if (strcasestr(name.text, "ftree") || strcasestr(name.text, "updn") ||
	    !strcasecmp(name.text, "dnup"))
		engine = "hierarchical";
	if (!strcasecmp(name.text, "minhop"))
		engine = "minhop";
	buffer_printf(&importer->sections[SECTION_ROUTING], "engine = %s\n", engine);
	importer->line = setting->line;
	if (strcasecmp(setting->value, engine) != 0)
		importer_note(importer, "routing_engine %.60s becomes engine = %s%s",
			      setting->value, engine, adaptive ? ": " NO_ADAPTIVE : "");
}

/* ibsmd's own defaults are stricter, and would shut OpenSM out in the middle of the move. */
static void keep_protection(struct importer *importer)
{
	struct buffer *section = &importer->sections[SECTION_SECURITY];
	uint64_t level = importer_number(importer, "m_key_protection_level", 0);

	buffer_puts(section, "# As loose as OpenSM. Remove these lines once it is gone for good.\n"
			     "protect = no\n");
	if (level || importer_number(importer, "m_key", 0))
		buffer_printf(section, "m_key_protection = %u\n", (unsigned)MIN(level, 2));
	if (importer_number(importer, "sa_key", 1) == 1)
		buffer_puts(section, "sa_key = 0x1\n");
}

/* OpenSM enables it with 1, disables it with 2, and leaves the ports alone with 0. */
static void convert_fdr10(struct importer *importer)
{
	const struct opensm_setting *setting = importer_setting(importer, "fdr10");

	if (!setting || opensm_same_value(setting->value, "1") ||
	    opensm_same_value(setting->value, opensm_default("fdr10", importer->is_nvidia)))
		return;
	buffer_puts(&importer->sections[SECTION_SUBNET], "enable_fdr10 = no\n");
	importer->line = setting->line;
	if (!opensm_same_value(setting->value, "0"))
		importer_note(importer,
			      "fdr10 %.40s becomes enable_fdr10 = no: ibsmd never turns FDR10 off, "
			      "so a port that comes up with it keeps it",
			      setting->value);
}

static void advise_on_nvidia(struct importer *importer)
{
	importer->line = 0;
	importer_note(importer,
		      "NVIDIA's manager leaves adaptive routing on in the switches: before "
		      "the move, give it a static routing_engine such as ftree or updn");
	importer_note(importer,
		      "as master, NVIDIA's manager raises itself to master_sm_priority, "
		      "which is 14 unless set: ibsmd needs a higher priority to take over");
}

static void limit_rates(struct importer *importer)
{
	struct buffer *sa = &importer->sections[SECTION_SA];

	if (strstr(buffer_text(sa), "max_rate ="))
		importer_note_dropped(
			importer, importer_setting(importer, "use_original_extended_sa_rates_only"),
			"max_rate_enum takes its place");
	else
		buffer_puts(sa, "max_rate = 300G\n");
}

static void convert_switches(struct importer *importer)
{
	const struct opensm_setting *enforce = importer_setting(importer, "part_enforce");

	if (importer_is_true(importer, "no_partition_enforcement") ||
	    (enforce && !strcasecmp(enforce->value, "off")))
		buffer_puts(&importer->sections[SECTION_SECURITY], "enforce_partitions = no\n");
	if (importer_is_true(importer, "use_original_extended_sa_rates_only"))
		limit_rates(importer);
	if (importer_is_true(importer, "offsweep_balancing_enabled"))
		buffer_puts(&importer->sections[SECTION_ROUTING], "rebalance = yes\n");
	if (importer_is_true(importer, "allow_both_pkeys")) {
		importer->line = importer_setting(importer, "allow_both_pkeys")->line;
		importer_note(importer, "allow_both_pkeys needs no setting: the members that are "
					"listed as both get both keys");
	}
	importer->qos |= importer_is_true(importer, "qos");
}

static bool has_wrong_case(const char *value)
{
	static const char *const words[] = { "TRUE", "off" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (!strcasecmp(value, words[i]))
			return strcmp(value, words[i]) != 0;
	return false;
}

static bool read_setting(struct importer *importer, char *line, struct error *error)
{
	char *end = line;
	bool has_capitals = false;

	for (; isalnum((unsigned char)*end) || *end == '_'; end++) {
		has_capitals |= isupper((unsigned char)*end) != 0;
		*end = tolower((unsigned char)*end);
	}
	if (!isalpha((unsigned char)*line) || (*end && !strchr(" \t=", *end)))
		return error_set(error, "expected an option of opensm.conf and its value");
	if (importer->settings.count == MAX_SETTINGS)
		return error_set(error, "more than %d settings", MAX_SETTINGS);

	const char *value = strip_quotes(end + strspn(end, " \t="));

	*vec_add(&importer->settings) = (struct opensm_setting){
		.key = xasprintf("%.*s", (int)(end - line), line),
		.value = xstrdup(strcasecmp(value, "(null)") ? value : ""),
		.line = importer->line,
		.misspelt = has_capitals || end[strspn(end, " \t")] == '=' || has_wrong_case(value),
	};
	return true;
}

bool convert_settings(struct importer *importer, char *text, struct error *error)
{
	for (char *line; (line = importer_next_line(importer, &text));)
		if (!read_setting(importer, line, error))
			return false;
	importer->is_nvidia = opensm_is_nvidia(importer);
	vec_foreach(setting, &importer->settings)
		if (!convert_setting(importer, setting, error))
			return false;
	convert_engine(importer);
	convert_fdr10(importer);
	if (importer->is_nvidia)
		advise_on_nvidia(importer);
	convert_switches(importer);
	keep_protection(importer);
	return convert_qos_tables(importer, error);
}
