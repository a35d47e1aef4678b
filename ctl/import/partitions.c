/*
 * partitions.conf: "name=pkey, flags : members ;" over any number of lines.
 *
 * In OpenSM the last word on a port decides its membership, and in ibsmd the most specific one, so
 * a broad selector here rewrites the narrower ones before it.
 */
#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "config/values.h"
#include "ctl/import/importer.h"
#include "util/bytes.h"
#include "util/hash.h"

enum {
	LINK_LOCAL_SCOPE = 2,
	SCOPE_COUNT = 16,
	MAX_FLOW_LABEL = 0xfffff,
	LONGEST_OPENSM_LINE = 4094,
};

struct parser {
	struct importer *importer;
	struct buffer header; /* until its colon comes */
	unsigned header_line;
	uint32_t current;      /* the partition whose members are being read, or NONE */
	enum membership usual; /* of members that do not say */
	struct opensm_group flags;
	bool allow_both, any_defined;
	struct map by_pkey, mgids;
	VEC(struct fixed_group) groups;
	unsigned next_pkey;
};

static struct opensm_partition *add_partition(struct parser *parser, const char *name,
					      unsigned pkey)
{
	struct opensm_partition *new = vec_add(&parser->importer->partitions);

	new->opensm_name = *name ? xstrdup(name) : xasprintf("pkey-%04x", pkey);
	new->partition.pkey = pkey;
	parser->current = parser->importer->partitions.count - 1;
	map_put(&parser->by_pkey, pkey, parser->current);
	return new;
}

static struct opensm_partition *current(const struct parser *parser)
{
	return &parser->importer->partitions.at[parser->current];
}

/* Without a P_Key, OpenSM goes by the name, and failing that takes the lowest free key. */
static bool open_partition(struct parser *parser, const char *name, unsigned pkey,
			   struct error *error)
{
	struct importer *importer = parser->importer;

	for (uint32_t i = 0; !pkey && i < importer->partitions.count; i++)
		if (!strcmp(importer->partitions.at[i].opensm_name, name))
			pkey = importer->partitions.at[i].partition.pkey;
	if (!pkey) {
		while (map_get(&parser->by_pkey, ++parser->next_pkey) != NONE)
			continue;
		pkey = parser->next_pkey;
		if (pkey >= PKEY_DEFAULT)
			return error_set(error, "no P_Key is left");
		importer_note(importer,
			      "partition \"%.60s\" has no P_Key, and gets 0x%04x as in OpenSM",
			      name, pkey);
	}
	parser->current = map_get(&parser->by_pkey, pkey);
	if (parser->current == NONE)
		add_partition(parser, name, pkey);
	return true;
}

static bool parse_membership(struct parser *parser, const char *word, enum membership *membership,
			     struct error *error)
{
	for (const char *c = word; *c; c++)
		if (!isalpha((unsigned char)*c))
			return error_set(error,
					 "expected full, limited or both, and then a comma or "
					 "semicolon, at \"%.40s\"",
					 word);
	for (*membership = MEMBER_LIMITED; *membership <= MEMBER_BOTH; ++*membership) {
		if (*word && !strncmp(word, membership_name(*membership), strlen(word))) {
			*membership =
				MIN(*membership, parser->allow_both ? MEMBER_BOTH : MEMBER_FULL);
			return true;
		}
	}
	if (!*word)
		return error_set(error, "expected full, limited or both after the equals sign");
	*membership = MEMBER_LIMITED;
	importer_note(parser->importer,
		      "\"%.40s\" is not full, limited or both, in lower case, so it means limited, "
		      "as in OpenSM",
		      word);
	return true;
}

static bool is_flag(struct parser *parser, const char *flag, const char *name)
{
	if (strcasecmp(flag, name) != 0)
		return false;
	if (strcmp(flag, name) != 0)
		importer_note(
			parser->importer,
			"OpenSM ignores the flag %s, which it spells %s; ibsmd will follow it",
			flag, name);
	return true;
}

static bool is_keyword(struct parser *parser, const char *word, const char *keyword)
{
	if (strcasecmp(word, keyword) != 0)
		return false;
	if (strcmp(word, keyword) != 0)
		importer_note_rejection(parser->importer,
					text_label("\"%s\" for \"%s\"", word, keyword).text);
	return true;
}

static bool parse_group_flag(struct parser *parser, struct opensm_group *group, const char *flag,
			     const char *value, struct error *error)
{
	uint64_t scope = 0;
	const struct {
		const char *name;
		uint64_t *field, max;
	} flags[] = {
		{ "mtu", &group->mtu, MTU_4096 },
		{ "rate", &group->rate, UINT8_MAX },
		{ "sl", &group->sl, SL_COUNT - 1 },
		{ "scope", &scope, SCOPE_COUNT - 1 },
		{ "Q_Key", &group->qkey, UINT32_MAX },
		{ "TClass", &group->traffic_class, UINT8_MAX },
		{ "FlowLabel", &group->flow_label, MAX_FLOW_LABEL },
	};
	size_t i = 0;

	while (i < ARRAY_SIZE(flags) && !is_flag(parser, flag, flags[i].name))
		i++;
	if (i == ARRAY_SIZE(flags)) {
		importer_note(parser->importer,
			      "the flag \"%.40s\" is unknown, and is not carried over", flag);
		return true;
	}
	if (!opensm_number(value ? value : "", flags[i].max, flags[i].field, error))
		return error_prefix(error, "%s: ", flags[i].name);
	if (!group->mtu || !rate_code_rank(group->rate))
		return error_set(error, "%s=%s is not a valid code", flags[i].name, value);
	if (scope)
		group->scopes |= 1U << scope;
	if (group->sl && !parser->importer->qos) {
		importer_note(parser->importer,
			      "sl=%" PRIu64 " is not carried over: OpenSM ignores it "
			      "without \"qos TRUE\"; if it runs with -Q, import with --qos",
			      group->sl);
		group->sl = 0;
	}
	return true;
}

/* The plain broadcast group is a setting of its partition; any other is a section of its own. */
static void add_group(struct parser *parser, const struct fixed_group *group)
{
	struct opensm_partition *owner = current(parser);
	uint64_t key = hash_bytes(group->mgid, sizeof(group->mgid));
	uint8_t broadcast[sizeof(group->mgid)];

	if (map_get(&parser->mgids, key) != NONE)
		return;
	map_put(&parser->mgids, key, 0);
	ipoib_broadcast_mgid(group->pkey, broadcast);
	if (memcmp(group->mgid, broadcast, sizeof(broadcast)) != 0 || group->qkey != IPOIB_QKEY ||
	    group->traffic_class || group->flow_label) {
		vec_push(&parser->groups, *group);
		return;
	}
	owner->partition.ipoib = true;
	owner->partition.ipoib_mtu = group->mtu;
	owner->partition.ipoib_rate = group->rate;
	owner->ipoib_sl = group->sl;
}

static void add_group_in_each_scope(struct parser *parser, const struct opensm_group *given)
{
	bool is_ip = ipoib_owns_mgid(given->mgid);
	struct fixed_group group = { .pkey = current(parser)->partition.pkey,
				     .qkey = given->qkey || !is_ip ? given->qkey : IPOIB_QKEY,
				     .mtu = given->mtu,
				     .rate = given->rate,
				     .traffic_class = given->traffic_class,
				     .flow_label = given->flow_label,
				     .sl = given->sl };

	memcpy(group.mgid, given->mgid, sizeof(group.mgid));
	if (is_ip)
		put_be16(group.mgid + 4, group.pkey | PKEY_FULL);
	for (unsigned scope = 0; scope < SCOPE_COUNT; scope++) {
		group.mgid[1] = (group.mgid[1] & 0xf0) | scope;
		if (given->scopes ? given->scopes >> scope & 1 : scope == LINK_LOCAL_SCOPE)
			add_group(parser, &group);
	}
}

static bool parse_mgid(struct parser *parser, const char *mgid, char *flags, struct error *error)
{
	struct opensm_group group = parser->flags;

	if (!mgid || inet_pton(AF_INET6, mgid, group.mgid) != 1 || *group.mgid != 0xff)
		return error_set(error, "\"%.50s\" is not a multicast GID", mgid ? mgid : "");
	for (char *flag = flags; flag; flag = flags) {
		flags = opensm_cut(flag, ',');

		const char *value = opensm_cut(flag, '=');

		if (*flag && !parse_group_flag(parser, &group, flag, value, error))
			return false;
	}

	unsigned pkey = ipoib_pkey_of_mgid(group.mgid) & PKEY_BASE_MASK;

	bool is_ip = ipoib_owns_mgid(group.mgid);

	if (is_ip && pkey && pkey != current(parser)->partition.pkey) {
		importer_note(parser->importer,
			      "the group %s is not carried over: its P_Key is not the partition's",
			      mgid);
		return true;
	}
	if (is_ip && (group.mtu != parser->flags.mtu || group.rate != parser->flags.rate))
		importer_note(parser->importer,
			      "OpenSM does not create the group %s, whose mtu or rate is not the "
			      "partition's; ibsmd will",
			      mgid);
	add_group_in_each_scope(parser, &group);
	return true;
}

static bool parse_flags(struct parser *parser, char *flags, struct error *error)
{
	struct partition *partition = &current(parser)->partition;
	bool ipoib = false, index0 = false, good = true;

	parser->usual = MEMBER_LIMITED;
	parser->flags =
		(struct opensm_group){ .mtu = IPOIB_DEFAULT_MTU, .rate = IPOIB_DEFAULT_RATE };
	for (char *flag = flags; good && flag; flag = flags) {
		flags = opensm_cut(flag, ',');

		const char *value = opensm_cut(flag, '=');

		if (is_flag(parser, flag, "ipoib"))
			ipoib = true;
		else if (is_flag(parser, flag, "indx0"))
			index0 = true;
		else if (is_flag(parser, flag, "defmember"))
			good = parse_membership(parser, value ? value : "", &parser->usual, error);
		else if (*flag)
			good = parse_group_flag(parser, &parser->flags, flag, value, error);
	}
	if (index0 != partition->index0 && partition->members.count && parser->current)
		importer_note(parser->importer,
			      "indx0 now holds for every member of this partition");
	partition->index0 |= index0;
	current(parser)->sl = parser->flags.sl;
	ipoib_broadcast_mgid(partition->pkey, parser->flags.mgid);
	if (good && ipoib) {
		struct opensm_group broadcast = parser->flags;

		broadcast.scopes |= 1U << LINK_LOCAL_SCOPE; /* OpenSM makes that one in any case */
		add_group_in_each_scope(parser, &broadcast);
	}
	return good;
}

static bool parse_header(struct parser *parser, char *header, struct error *error)
{
	char *flags = opensm_cut(header, ',');
	const char *id = opensm_cut(header, '='), *name = text_trim(header);
	uint64_t pkey = 0;

	if (!id && isdigit((unsigned char)*name)) {
		id = name;
		name = "";
	}
	if (id && !opensm_number(id, UINT16_MAX, &pkey, error))
		return error_prefix(error, "P_Key: ");
	return open_partition(parser, name, pkey & PKEY_BASE_MASK, error) &&
	       parse_flags(parser, flags, error);
}

static void override_single_ports(struct parser *parser, enum membership membership)
{
	unsigned changed = 0;

	vec_foreach(member, &current(parser)->partition.members) {
		if (member->selector.kind >= SELECT_GUID && member->membership != membership) {
			member->membership = membership;
			changed++;
		}
	}
	if (changed)
		importer_note(
			parser->importer,
			"ALL_CAS overrides %u port%s named before it, taken to be on adapters",
			changed, text_plural(changed));
}

/* The files do not say what kind of node has a GUID, so the operator must decide. */
static void note_stronger_ports(struct parser *parser, enum selector_kind kind,
				enum membership membership)
{
	unsigned stronger = 0;

	vec_foreach(member, &current(parser)->partition.members)
		stronger += member->selector.kind == SELECT_GUID && member->membership > membership;
	if (stronger)
		importer_note(
			parser->importer,
			"%s does not override %u port%s named before it; remove any that is on "
			"such a node, which OpenSM would make %s",
			kind == SELECT_SWITCHES ? "ALL_SWITCHES" : "ALL_ROUTERS", stronger,
			text_plural(stronger), membership_name(membership));
}

static void add_member(struct parser *parser, struct selector selector, enum membership membership)
{
	struct opensm_partition *owner = current(parser);
	/* No port has a GUID near the top of the range: it would be a multicast address. */
	uint64_t key = selector.kind == SELECT_GUID ? selector.id : UINT64_MAX - selector.kind;

	if (selector.kind == SELECT_ALL) {
		owner->partition.members.count = 0;
		map_free(&owner->member_by_guid);
	}
	if (selector.kind == SELECT_ADAPTERS)
		override_single_ports(parser, membership);
	if (selector.kind == SELECT_SWITCHES || selector.kind == SELECT_ROUTERS)
		note_stronger_ports(parser, selector.kind, membership);
	if (map_get(&owner->member_by_guid, key) == NONE) {
		map_put(&owner->member_by_guid, key, owner->partition.members.count);
		vec_add(&owner->partition.members)->selector = selector;
	}
	owner->partition.members.at[map_get(&owner->member_by_guid, key)].membership = membership;
}

static bool parse_member(struct parser *parser, const char *name, const char *word,
			 struct error *error)
{
	static const char *const keywords[] = {
		[SELECT_ALL] = "ALL",
		[SELECT_ADAPTERS] = "ALL_CAS",
		[SELECT_SWITCHES] = "ALL_SWITCHES",
		[SELECT_ROUTERS] = "ALL_ROUTERS",
		[SELECT_MANAGER] = "SELF",
	};
	struct selector selector = { .kind = SELECT_GUID };
	enum membership membership = parser->usual;

	if (is_keyword(parser, name, "NONE"))
		return true;
	if (!strcasecmp(name, "ALL_VCAS")) {
		importer_note(parser->importer,
			      "ALL_VCAS is not carried over: virtual ports are not supported");
		return true;
	}
	for (size_t kind = 0; kind < ARRAY_SIZE(keywords); kind++)
		if (keywords[kind] && !strcasecmp(name, keywords[kind]))
			selector.kind = kind;
	if (selector.kind != SELECT_GUID && strcmp(name, keywords[selector.kind]) != 0)
		importer_note_rejection(parser->importer, "ALL or SELF in lower case");
	if (selector.kind == SELECT_GUID &&
	    (!opensm_number(name, UINT64_MAX, &selector.id, error) || !selector.id))
		return error_set(
			error,
			"\"%.40s\" is not a port GUID, ALL, ALL_CAS, ALL_SWITCHES, ALL_ROUTERS "
			"or SELF; is a comma or semicolon missing?",
			name);
	if (word && !parse_membership(parser, word, &membership, error))
		return false;
	add_member(parser, selector, membership);
	return true;
}

static bool parse_members(struct parser *parser, char *members, struct error *error)
{
	for (char *name = members; name; name = members) {
		members = opensm_cut(name, ',');

		const char *value = opensm_cut(name, '=');

		if (is_keyword(parser, name, "mgid"))
			return parse_mgid(parser, value, members, error);
		if ((*name || value) && !parse_member(parser, name, value, error))
			return false;
	}
	return true;
}

/* A piece ends at a semicolon or at the end of a line. */
static bool parse_piece(struct parser *parser, char *piece, struct error *error)
{
	if (parser->current != NONE)
		return parse_members(parser, piece, error);

	char *members = opensm_cut(piece, ':');

	if (!parser->header.length)
		parser->header_line = parser->importer->line;
	buffer_printf(&parser->header, "%s%s", parser->header.length ? " " : "", piece);
	if (!members)
		return true;
	if (parser->header_line != parser->importer->line)
		importer_note_rejection(parser->importer, "a line break before a colon");
	parser->any_defined = true;

	bool good = parse_header(parser, parser->header.data, error);

	buffer_truncate(&parser->header, 0);
	return good && parse_members(parser, members, error);
}

static bool end_definition(struct parser *parser, struct error *error)
{
	parser->current = NONE;
	if (!parser->header.length)
		return true;
	parser->importer->line = parser->header_line;
	return error_set(
		error,
		"expected a partition, as in \"name=0x10 : members ;\", but no colon follows");
}

static bool parse_file(struct parser *parser, char *text, struct error *error)
{
	importer_check_saved_form(parser->importer, text);
	for (char *line; (line = importer_next_line(parser->importer, &text));) {
		if (strlen(line) > LONGEST_OPENSM_LINE)
			importer_note_rejection(parser->importer, "so long a line");
		for (char *piece = line; piece; piece = line) {
			line = opensm_cut(piece, ';');
			if (line && !*piece)
				importer_note_rejection(parser->importer, "a semicolon on its own");
			if (!parse_piece(parser, piece, error) ||
			    (line && !end_definition(parser, error)))
				return false;
		}
	}
	return end_definition(parser, error);
}

static void write_ipoib(struct buffer *out, const struct opensm_partition *source)
{
	const struct partition *partition = &source->partition;

	if (!partition->ipoib) {
		buffer_puts(out, "ipoib = no\n");
		return;
	}
	if (partition->ipoib_mtu != IPOIB_DEFAULT_MTU)
		buffer_printf(out, "ipoib_mtu = %u\n", mtu_bytes(partition->ipoib_mtu));
	if (partition->ipoib_rate != IPOIB_DEFAULT_RATE)
		buffer_printf(out, "ipoib_rate = %s\n",
			      value_rate_name(partition->ipoib_rate).text);
	if (source->ipoib_sl)
		buffer_printf(out, "ipoib_sl = %u\n", source->ipoib_sl);
}

static void write_partition(struct importer *importer, struct opensm_partition *source)
{
	struct partition *partition = &source->partition;
	struct buffer *out = &importer->sections[SECTION_PARTITION];
	struct label name =
		importer_section(importer, SECTION_PARTITION,
				 partition->pkey == PKEY_DEFAULT ? "default" : source->opensm_name);

	snprintf(partition->name, sizeof(partition->name), "%.*s", POLICY_NAME_LENGTH, name.text);
	buffer_printf(out, "pkey = 0x%04x\n%s", partition->pkey,
		      partition->index0 ? "index0 = yes\n" : "");
	write_ipoib(out, source);
	for (enum membership membership = MEMBER_BOTH; membership != MEMBER_NONE; membership--)
		vec_foreach(member, &partition->members)
			if (member->membership == membership)
				importer_list(importer, SECTION_PARTITION,
					      membership_name(membership),
					      selector_name(&member->selector).text);

	/* With no QoS policy, OpenSM gives a partition's SL to all of its paths. */
	if (!source->sl || importer->has_qos_policy)
		return;

	struct label class = importer_class_of_sl(importer, source->sl);

	importer_section(importer, SECTION_RULE, name.text);
	buffer_printf(&importer->sections[SECTION_RULE], "class = %s\npartition = %s\n", class.text,
		      name.text);
}

static void write_group(struct parser *parser, const struct fixed_group *group)
{
	struct importer *importer = parser->importer;
	struct buffer *out = &importer->sections[SECTION_MULTICAST];
	const char *owner =
		importer->partitions.at[map_get(&parser->by_pkey, group->pkey)].partition.name;
	char mgid[INET6_ADDRSTRLEN];

	inet_ntop(AF_INET6, group->mgid, mgid, sizeof(mgid));
	importer_section(importer, SECTION_MULTICAST, mgid);
	buffer_printf(out, "mgid = %s\npartition = %s\nqkey = 0x%x\nmtu = %u\nrate = %s\nsl = %u\n",
		      mgid, owner, group->qkey, mtu_bytes(group->mtu),
		      value_rate_name(group->rate).text, group->sl);
	if (group->traffic_class)
		buffer_printf(out, "traffic_class = %u\n", group->traffic_class);
	if (group->flow_label)
		buffer_printf(out, "flow_label = %u\n", group->flow_label);
}

bool convert_partitions(struct importer *importer, char *text, struct error *error)
{
	struct parser parser = { importer,
				 .allow_both = importer_is_true(importer, "allow_both_pkeys") };

	/* Once the file exists, this holds until it says otherwise. */
	add_partition(&parser, "Default", PKEY_DEFAULT);
	add_member(&parser, (struct selector){ .kind = SELECT_ALL }, MEMBER_LIMITED);
	parser.current = NONE;

	bool good = parse_file(&parser, text, error);

	if (good && !parser.any_defined) {
		importer->line = 0;
		importer_note(importer, "it defines no partition, so every port is a full member "
					"of the default one, as in OpenSM");
	} else if (good) {
		vec_foreach(partition, &importer->partitions)
			write_partition(importer, partition);
		vec_foreach(group, &parser.groups)
			write_group(&parser, group);
	}
	buffer_free(&parser.header);
	map_free(&parser.by_pkey);
	map_free(&parser.mgids);
	vec_free(&parser.groups);
	return good;
}
