/* Converts the blocks of qos-policy.conf. The one-line rules of qos-ulps come after all others. */
#include <strings.h>

#include "config/values.h"
#include "ctl/import/policy.h"

#define SDP_SERVICES UINT64_C(0x00010000)
#define TCP_SERVICES UINT64_C(0x01060000)

enum {
	MAX_QOS_CLASS = 0xfff,
	MAX_LIFETIME = 63,
};

static char *bare(char *text)
{
	text += strspn(text, "\" \t");
	for (size_t end = strlen(text); end && strchr("\" \t", text[end - 1]);)
		text[--end] = '\0';
	return text;
}

static char *next_item(char **cursor)
{
	char *item = text_next_word(cursor, ",");

	return item ? bare(item) : NULL;
}

static bool is_key(const struct field *field, const char *key)
{
	return !strcasecmp(field->key, key);
}

static const char *value_of(const struct block *block, const char *key)
{
	vec_foreach(field, &block->fields)
		if (is_key(field, key))
			return bare(field->value.data);
	return NULL;
}

/* As in OpenSM, letter case does not count, and the first block of a name is the one meant. */
static const char *new_name_of(const struct policy *policy, enum block_kind kind, const char *name,
			       struct error *error)
{
	vec_foreach(block, &policy->blocks) {
		const char *own = block->kind == kind ? value_of(block, "name") : NULL;

		if (own && !strcasecmp(own, name))
			return block->new_name.text;
	}
	error_set(error, "no %s is named \"%.60s\"", block_names[kind], name);
	return NULL;
}

static bool parse_range(char *item, uint64_t max, struct range *range, struct error *error)
{
	const char *end = opensm_cut(item, '-');
	uint64_t a, b;

	if (!opensm_number(item, max, &a, error) ||
	    !opensm_number(end ? end : item, max, &b, error))
		return false;
	*range = (struct range){ MIN(a, b), MAX(a, b) };
	return true;
}

/* The membership bit is no part of a match. */
static bool parse_pkeys(char *item, struct range *range, struct error *error)
{
	if (!parse_range(item, UINT16_MAX, range, error))
		return false;
	if ((range->first ^ range->last) & PKEY_FULL)
		*range = (struct range){ 0, PKEY_DEFAULT };
	*range = (struct range){ MAX(range->first & PKEY_BASE_MASK, 1),
				 range->last & PKEY_BASE_MASK };
	return range->last || error_set(error, "0 is not a P_Key");
}

/* How a list of numbers is read and written. */
struct numbers {
	enum section_id section;
	const char *key;
	uint64_t max, base;
	int digits; /* in hexadecimal; 0 for decimal */
};

static struct label number_text(uint64_t number, const struct numbers *form)
{
	return form->digits ? text_label("0x%0*" PRIx64, form->digits, form->base + number)
			    : text_label("%" PRIu64, number);
}

static bool write_numbers(struct importer *importer, char *list, struct numbers form,
			  struct error *error)
{
	bool are_pkeys = !strcmp(form.key, "partition");
	char *item = next_item(&list);
	struct range range;

	if (!item)
		return error_set(error, "expected a number or a range");
	for (; item; item = next_item(&list)) {
		if (are_pkeys ? !parse_pkeys(item, &range, error)
			      : !parse_range(item, form.max, &range, error))
			return false;

		struct label first = number_text(range.first, &form);
		struct label both =
			text_label("%s-%s", first.text, number_text(range.last, &form).text);

		importer_list(importer, form.section, form.key,
			      range.first == range.last ? first.text : both.text);
	}
	return true;
}

static struct numbers guids(enum section_id section, const char *key)
{
	return (struct numbers){ section, key, UINT64_MAX, 0, 16 };
}

static const struct numbers pkeys = { SECTION_RULE, "partition", UINT16_MAX, 0, 4 };
static const struct numbers service_ids = { SECTION_RULE, "service_id", UINT64_MAX, 0, 16 };
static const struct numbers qos_classes = { SECTION_RULE, "qos_class", MAX_QOS_CLASS, 0, 0 };

static void write_port(struct importer *importer, const struct selector *selector)
{
	if (selector->kind == SELECT_MANAGER)
		importer_note(importer,
			      "SELF is not carried over: add the manager's GUID to the group");
	else
		importer_list(importer, SECTION_GROUP, "ports", selector_name(selector).text);
}

/* A group takes the members that the partition has now. It is found by name, or else by P_Key. */
static void write_members(struct importer *importer, const char *name, struct range keys)
{
	bool found = name ? !strcasecmp(name, "Default") : keys.last == PKEY_DEFAULT;

	if (found)
		write_port(importer, &(struct selector){ .kind = SELECT_ALL });
	vec_foreach(source, &importer->partitions) {
		const struct partition *partition = &source->partition;

		if (partition->pkey == PKEY_DEFAULT ||
		    (name ? strcmp(source->opensm_name, name) != 0
			  : partition->pkey < keys.first || partition->pkey > keys.last))
			continue;
		found = true;
		vec_foreach(member, &partition->members)
			write_port(importer, &member->selector);
	}
	if (!found)
		importer_note(importer, "no partition has this name or P_Key, so it adds no ports");
}

static bool write_port_name(struct importer *importer, char *item, struct error *error)
{
	char *slash = strrchr(item, '/');
	uint64_t port;

	if (!slash || (slash[1] != 'P' && slash[1] != 'p') || slash - item > DESCRIPTION_LENGTH ||
	    strchr(item, '"') || !opensm_number(slash + 2, MAX_PORTS, &port, error))
		return error_set(error, "\"%.80s\" is not a port name, such as \"node01 HCA-1/P1\"",
				 item);
	*slash = '\0';
	importer_list(importer, SECTION_GROUP, "ports",
		      text_label("\"%s\"/%" PRIu64, item, port).text);
	return true;
}

static bool write_node_type(struct importer *importer, const char *item, struct error *error)
{
	static const char *const types[] = {
		[SELECT_ALL] = "ALL",	      [SELECT_ADAPTERS] = "CA",
		[SELECT_SWITCHES] = "SWITCH", [SELECT_ROUTERS] = "ROUTER",
		[SELECT_MANAGER] = "SELF",
	};

	for (size_t kind = 0; kind < ARRAY_SIZE(types); kind++) {
		if (types[kind] && !strcasecmp(item, types[kind])) {
			write_port(importer, &(struct selector){ .kind = kind });
			return true;
		}
	}
	return error_set(error, "\"%.40s\" is not CA, SWITCH, ROUTER, SELF or ALL", item);
}

static bool unknown_field(const struct field *field, struct error *error)
{
	return error_set(error, "\"%.40s\" is not a field that belongs here", field->key);
}

static bool convert_group_item(struct importer *importer, const struct field *field, char *item,
			       struct error *error)
{
	struct range keys = { 0 };

	if (is_key(field, "port-guid"))
		return write_numbers(importer, item, guids(SECTION_GROUP, "ports"), error);
	if (is_key(field, "port-name"))
		return write_port_name(importer, item, error);
	if (is_key(field, "node-type"))
		return write_node_type(importer, item, error);
	if (!is_key(field, "pkey") && !is_key(field, "partition"))
		return unknown_field(field, error);
	if (is_key(field, "pkey") && !parse_pkeys(item, &keys, error))
		return false;
	write_members(importer, is_key(field, "pkey") ? NULL : item, keys);
	return true;
}

static bool convert_group_field(struct policy *policy, struct field *field, struct error *error)
{
	char *list = field->value.data;

	for (char *item; (item = next_item(&list));)
		if (!convert_group_item(policy->importer, field, item, error))
			return false;
	return true;
}

static bool convert_level_field(struct policy *policy, struct field *field, struct error *error)
{
	struct buffer *out = &policy->importer->sections[SECTION_CLASS];
	const char *value = bare(field->value.data);
	uint64_t code;

	if (is_key(field, "pkey") || is_key(field, "path-bits")) {
		importer_note(policy->importer,
			      "the %s of a qos-level is not carried over: a class "
			      "does not restrict which paths exist",
			      field->key);
		return true;
	}
	if (!opensm_number(value, MAX_LIFETIME, &code, error))
		return false;
	if (is_key(field, "sl") && code < SL_COUNT)
		buffer_printf(out, "sl = %" PRIu64 "\n", code);
	else if (is_key(field, "mtu-limit") && mtu_bytes(code))
		buffer_printf(out, "mtu = %u\n", mtu_bytes(code));
	else if (is_key(field, "rate-limit") && rate_code_rank(code))
		buffer_printf(out, "rate = %s\n", value_rate_name(code).text);
	else if (is_key(field, "packet-life"))
		buffer_printf(out, "lifetime = %s\n", text_duration(lifetime_of_code(code)).text);
	else
		return error_set(error, "\"%.40s: %s\" is not valid in a qos-level", field->key,
				 value);
	return true;
}

static bool write_references(struct policy *policy, enum block_kind kind, const char *key,
			     char *list, struct error *error)
{
	const char *item = kind == LEVEL ? bare(list) : next_item(&list);

	if (!item)
		return error_set(error, "expected the name of a %s", block_names[kind]);
	for (; item; item = kind == LEVEL ? NULL : next_item(&list)) {
		const char *name = new_name_of(policy, kind, item, error);

		if (!name)
			return false;
		importer_list(policy->importer, SECTION_RULE, key, name);
	}
	return true;
}

static bool convert_rule_field(struct policy *policy, struct field *field, struct error *error)
{
	char *value = field->value.data;

	if (is_key(field, "qos-level-name"))
		return write_references(policy, LEVEL, "class", value, error);
	if (is_key(field, "source"))
		return write_references(policy, PORT_GROUP, "source", value, error);
	if (is_key(field, "destination"))
		return write_references(policy, PORT_GROUP, "destination", value, error);
	if (is_key(field, "qos-class"))
		return write_numbers(policy->importer, value, qos_classes, error);
	if (is_key(field, "service-id"))
		return write_numbers(policy->importer, value, service_ids, error);
	if (is_key(field, "pkey"))
		return write_numbers(policy->importer, value, pkeys, error);
	return unknown_field(field, error);
}

/* Whether OpenSM has a rule of this form. 'match' is "" if nothing follows the protocol. */
static void check_ulp_form(struct importer *importer, const char *ulp, const char *match)
{
	static const char *const forms[][2] = {
		{ "ipoib", "" },
		{ "ipoib", "pkey" },
		{ "sdp", "" },
		{ "sdp", "port-num" },
		{ "rds", "" },
		{ "rds", "port-num" },
		{ "iser", "" },
		{ "iser", "port-num" },
		{ "srp", "target-port-guid" },
		{ "any", "pkey" },
		{ "any", "service-id" },
		{ "any", "target-port-guid" },
		{ "any", "source-port-guid" },
		{ "any", "source-target-port-guid" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		if (!strcmp(ulp, forms[i][0]) && !strcmp(match, forms[i][1]))
			return;
	importer_note_rejection(importer, text_label("a rule of the form \"%s%s%.40s\"", ulp,
						     *match ? ", " : "", match)
						  .text);
}

static bool has_two_full_members(const struct importer *importer, unsigned pkey)
{
	/*
	 * The manager is a full member of the default partition, and with no file so is every port.
	 */
	unsigned full = pkey == PKEY_DEFAULT;

	if (!importer->partitions.count)
		return pkey == PKEY_DEFAULT;
	vec_foreach(source, &importer->partitions) {
		if (source->partition.pkey != pkey)
			continue;
		vec_foreach(member, &source->partition.members) {
			enum selector_kind kind = member->selector.kind;

			if (member->membership < MEMBER_FULL)
				continue;
			if (kind != SELECT_GUID && kind != SELECT_MANAGER)
				return true;
			if (kind == SELECT_GUID || pkey != PKEY_DEFAULT)
				full++;
		}
	}
	return full >= 2;
}

/* 'list' is the P_Keys of an ipoib rule. What is wrong with it is reported when it is written. */
static void check_ipoib_partitions(struct importer *importer, const char *list)
{
	char *copy = xstrdup(list), *cursor = copy;
	struct error ignored;
	struct range keys;

	for (char *item; (item = next_item(&cursor)) && parse_pkeys(item, &keys, &ignored);)
		for (uint64_t pkey = keys.first; pkey <= keys.last && !importer->rejection_noted;
		     pkey++)
			if (!has_two_full_members(importer, pkey))
				importer_note_rejection(importer, "an ipoib rule for a partition "
								  "that lacks two full members");
	free(copy);
}

static bool convert_ulp_match(struct importer *importer, const char *ulp, char *match,
			      struct error *error)
{
	struct numbers ports = { SECTION_RULE, "service_id", UINT16_MAX,
				 strcasecmp(ulp, "sdp") ? TCP_SERVICES : SDP_SERVICES, 16 };
	const struct {
		const char *name;
		struct numbers form;
	} matches[] = {
		{ "port-num", ports },
		{ "pkey", pkeys },
		{ "service-id", service_ids },
		{ "target-port-guid", guids(SECTION_RULE, "destination") },
		{ "source-port-guid", guids(SECTION_RULE, "source") },
		{ "source-target-port-guid", guids(SECTION_RULE, "endpoint") },
	};
	const char *name = text_next_word(&match, " \t");

	if (name)
		check_ulp_form(importer, ulp, name);
	if (name && !strcmp(ulp, "ipoib"))
		check_ipoib_partitions(importer, match);
	if (name && !strcasecmp(name, "source-target-port-guid"))
		importer_note(
			importer,
			"%s now matches either end, as OpenSM's manual says; OpenSM 3.3 needs both",
			name);
	for (size_t i = 0; name && i < ARRAY_SIZE(matches); i++)
		if (!strcasecmp(name, matches[i].name))
			return write_numbers(importer, match, matches[i].form, error);
	return error_set(
		error, "expected port-num, pkey, service-id or a kind of port GUID after %s", ulp);
}

static bool convert_ulp(struct policy *policy, struct field *field, struct error *error)
{
	/* What each matches when nothing follows it. OpenSM knows IPoIB only by its partition. */
	static const char *const ulps[][2] = {
		{ "ipoib", "partition = default" }, { "sdp", "service_id = 0x10000-0x1ffff" },
		{ "rds", "protocol = rds" },	    { "iser", "protocol = iser" },
		{ "srp", "protocol = srp" },	    { "any", NULL },
	};
	struct importer *importer = policy->importer;
	char *match = opensm_cut(field->key, ',');
	uint64_t sl;
	size_t i = 0;

	if (!opensm_number(field->value.data, SL_COUNT - 1, &sl, error))
		return error_prefix(error, "SL: ");
	if (is_key(field, "default") && !match) {
		policy->default_sl = sl;
		return true;
	}
	while (i < ARRAY_SIZE(ulps) && !is_key(field, ulps[i][0]))
		i++;
	if (i == ARRAY_SIZE(ulps) || (!match && !ulps[i][1]))
		return error_set(error, "expected default, ipoib, sdp, rds, iser, srp, or any with "
					"what it matches");

	struct label class = importer_class_of_sl(importer, sl);

	importer_section(importer, SECTION_RULE, ulps[i][0]);
	buffer_printf(&importer->sections[SECTION_RULE], "class = %s\n", class.text);
	if (match)
		return convert_ulp_match(importer, ulps[i][0], match, error);
	check_ulp_form(importer, ulps[i][0], "");
	if (is_key(field, "ipoib"))
		check_ipoib_partitions(importer, "0x7fff");
	buffer_printf(&importer->sections[SECTION_RULE], "%s\n", ulps[i][1]);
	return true;
}

static bool is_label(const struct field *field)
{
	return is_key(field, "name") || is_key(field, "use");
}

static bool has_criteria(const struct block *rule)
{
	vec_foreach(field, &rule->fields)
		if (!is_label(field) && !is_key(field, "qos-level-name"))
			return true;
	return false;
}

static bool start_section(struct policy *policy, struct block *block, struct error *error)
{
	struct importer *importer = policy->importer;
	const char *name = value_of(block, "name"), *use = value_of(block, "use");
	const char *needed = block->kind == MATCH_RULE ? "qos-level-name" : "name";

	if (!value_of(block, needed))
		return error_set(error, "this %s has no %s", block_names[block->kind], needed);
	if (block->kind == MATCH_RULE) {
		importer_section(importer, SECTION_RULE, use ? use : "match");
	} else if (block->kind == PORT_GROUP) {
		block->new_name = importer_section(importer, SECTION_GROUP, name);
	} else {
		policy->has_default |= !strcasecmp(name, "default");
		block->new_name = importer_section(importer, SECTION_CLASS,
						   strcasecmp(name, "default") ? name : "default");
		if (!value_of(block, "sl")) {
			importer_note_rejection(importer, "a qos-level that has no sl");
			buffer_puts(&importer->sections[SECTION_CLASS], "sl = 0\n");
		}
	}
	return true;
}

static bool convert_block(struct policy *policy, struct block *block, struct error *error)
{
	static bool (*const converters[])(struct policy *, struct field *, struct error *) = {
		convert_group_field, convert_level_field, convert_rule_field, convert_ulp
	};
	struct importer *importer = policy->importer;

	importer->line = block->line;
	if (block->kind == MATCH_RULE && !has_criteria(block)) {
		importer_note(importer,
			      "this qos-match-rule is not carried over: it says nothing to match");
		return true;
	}
	if (block->kind != ULPS && !start_section(policy, block, error))
		return false;
	vec_foreach(field, &block->fields) {
		importer->line = field->line;
		if (!is_label(field) && !converters[block->kind](policy, field, error))
			return false;
	}
	return true;
}

/* A level named "default" wins over the default of qos-ulps. */
static void convert_default(struct policy *policy)
{
	struct importer *importer = policy->importer;

	if (policy->has_default)
		return;
	importer->line = 0;
	if (policy->default_sl == NONE)
		importer_note_rejection(importer, "no default qos-level");
	else
		buffer_printf(&importer->sections[SECTION_CLASS], "\n[class default]\nsl = %u\n",
			      policy->default_sl);
}

bool convert_qos_policy(struct importer *importer, char *text, struct error *error)
{
	struct policy policy = { .importer = importer, .default_sl = NONE };
	bool good = policy_read_blocks(&policy, text, error);

	for (enum block_kind kind = 0; kind < SETUP; kind++)
		vec_foreach(block, &policy.blocks)
			good = good &&
			       (block->kind != kind || convert_block(&policy, block, error));
	if (good)
		convert_default(&policy);
	vec_foreach(block, &policy.blocks) {
		vec_foreach(field, &block->fields)
			buffer_free(&field->value);
		vec_free(&block->fields);
	}
	vec_free(&policy.blocks);
	return good;
}
