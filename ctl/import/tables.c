/* The SL2VL and arbitration tables of opensm.conf. */
#include "ctl/import/importer.h"

enum table {
	SL2VL,
	VLARB_HIGH,
	VLARB_LOW,
	HIGH_LIMIT,
	TABLE_COUNT
};

static const char *const table_keys[TABLE_COUNT] = {
	[SL2VL] = "sl2vl",
	[VLARB_HIGH] = "vlarb_high",
	[VLARB_LOW] = "vlarb_low",
	[HIGH_LIMIT] = "high_limit",
};

static const char *const role_prefixes[ROLE_COUNT] = {
	[ROLE_ADAPTER] = "ca_",
	[ROLE_SWITCH_PORT] = "swe_",
	[ROLE_SWITCH_PORT0] = "sw0_",
	[ROLE_ROUTER] = "rtr_",
};

bool opensm_is_qos_table(const char *key)
{
	for (enum table table = 0; table < TABLE_COUNT; table++) {
		if (!strcmp(key, text_label("qos_%s", table_keys[table]).text))
			return true;
		for (size_t role = 0; role < ARRAY_SIZE(role_prefixes); role++)
			if (!strcmp(key,
				    text_label("qos_%s%s", role_prefixes[role], table_keys[table])
					    .text))
				return true;
	}
	return false;
}

/* With QoS on, OpenSM writes every table: VL0 has priority, and each SL has a VL. */
static void write_default(struct buffer *out, enum table table)
{
	enum {
		WEIGHT = 4,
		VL_OF_LAST_SL = 7
	};

	buffer_printf(out, "%s = ", table_keys[table]);
	for (unsigned vl = 0; table != HIGH_LIMIT && vl < MAX_DATA_VLS; vl++) {
		buffer_printf(out, "%s%u", vl ? "," : "", vl);
		if (table != SL2VL)
			buffer_printf(out, ":%u", (table == VLARB_HIGH) == !vl ? WEIGHT : 0);
	}
	if (table == SL2VL)
		buffer_printf(out, ",%u", VL_OF_LAST_SL);
	buffer_puts(out, table == HIGH_LIMIT ? "0\n" : "\n");
}

static bool write_item(struct buffer *out, enum table table, char *item, struct error *error)
{
	const char *weight = opensm_cut(item, ':');
	uint64_t number;

	if (!weight != (table == SL2VL || table == HIGH_LIMIT))
		return error_set(error, weight ? "expected numbers without colons"
					       : "expected LANE:WEIGHT pairs");
	if (!opensm_number(item, table == HIGH_LIMIT ? UINT8_MAX : DROP_VL, &number, error))
		return false;
	/* In an arbitration table, OpenSM takes VL15 for VL0. */
	buffer_printf(out, "%" PRIu64, weight ? number % MAX_DATA_VLS : number);
	if (!weight)
		return true;
	if (!opensm_number(weight, UINT8_MAX, &number, error))
		return false;
	buffer_printf(out, ":%" PRIu64, number);
	return true;
}

static bool write_table(struct importer *importer, struct buffer *out, enum table table,
			const struct opensm_setting *setting, struct error *error)
{
	unsigned room = table == HIGH_LIMIT ? 1
			: table == SL2VL    ? SL_COUNT
					    : MAX_ARBITRATION_ENTRIES;
	char *copy = xstrdup(setting->value), *cursor = copy, *item;
	unsigned count = 0;
	bool good = true;

	buffer_printf(out, "%s = ", table_keys[table]);
	while (good && (item = list_next_item(&cursor)) && count < room) {
		buffer_puts(out, count++ ? "," : "");
		good = write_item(out, table, item, error);
	}
	buffer_puts(out, "\n");
	if (good && item)
		importer_note(importer, "%s is cut to %u entries, as OpenSM cuts it", setting->key,
			      room);
	free(copy);
	return (good && (count || error_set(error, "the table is empty"))) ||
	       error_prefix(error, "%s: ", setting->key);
}

/* 'role' is NULL for the tables of every port. */
static bool convert_role(struct importer *importer, const char *prefix, const char *role,
			 struct error *error)
{
	struct buffer lines = { 0 }, defaults = { 0 };
	struct buffer *out = &importer->sections[SECTION_QOS];
	bool good = true;

	for (enum table table = 0; good && table < TABLE_COUNT; table++) {
		struct label key = text_label("qos_%s%s", prefix, table_keys[table]);
		const struct opensm_setting *setting = importer_setting(importer, key.text);

		if (!setting || !strcmp(setting->value, "-1")) {
			if (importer->qos && !role) {
				write_default(&lines, table);
				buffer_printf(&defaults, " %s", table_keys[table]);
			}
			continue;
		}
		importer->line = setting->line;
		if (importer->qos)
			good = write_table(importer, &lines, table, setting, error);
		else
			importer_note(importer,
				      "%s is not carried over: OpenSM ignores it without "
				      "\"qos TRUE\"; if it runs with -Q, import with --qos",
				      key.text);
	}
	if (lines.length)
		buffer_puts(out, "\n");
	if (defaults.length)
		buffer_printf(out, "# As OpenSM has them by default:%s\n", defaults.data);
	if (lines.length)
		buffer_printf(out, "[qos%s%s]\n%s", role ? " " : "", role ? role : "", lines.data);
	buffer_free(&defaults);
	buffer_free(&lines);
	return good;
}

bool convert_qos_tables(struct importer *importer, struct error *error)
{
	bool good = convert_role(importer, "", NULL, error);

	for (enum port_role role = 0; good && role < ROLE_COUNT; role++)
		good = convert_role(importer, role_prefixes[role], port_role_name(role), error);
	return good;
}
