/* The sections that describe things: LIDs, port groups, partitions, classes, rules and tables. */
#include <stdio.h>
#include <strings.h>

#include "config/loader.h"
#include "config/values.h"
#include "util/hash.h"

enum {
	MAX_CLASSES = 256,
	MAX_RULES = 4096, /* each path record may be tried against them all */
	MAX_FIXED_GROUPS = UINT16_MAX - FIRST_MULTICAST_LID
};

static bool pin_lid(struct loader *loader, const struct entry *entry, struct error *error)
{
	uint64_t guid, lid;

	if (entry->continues || !text_parse_guid(entry->key, &guid) || !guid)
		return error_set(
			error, "expected a port GUID and its LID, such as 0x0002c90300a1b2c1 = 12");
	if (!text_parse_number(entry->value, &lid) || !lid || lid > MAX_UNICAST_LID)
		return error_set(error, "%.40s is not a LID from 1 to %d", entry->value,
				 MAX_UNICAST_LID);

	uint32_t same_guid = map_get(&loader->pin_by_guid, guid);
	uint32_t same_lid = map_get(&loader->pin_by_lid, lid);

	if (same_guid != NONE)
		return error_set(error, "%s has a LID already, on line %u", entry->key, same_guid);
	if (same_lid != NONE)
		return error_set(error, "LID %" PRIu64 " is given already, on line %u", lid,
				 same_lid);
	map_put(&loader->pin_by_guid, guid, entry->line);
	map_put(&loader->pin_by_lid, lid, entry->line);
	*vec_add(&loader->config->pinned_lids) = (struct pinned_lid){ guid, lid };
	return true;
}

bool read_lids(struct loader *loader, const struct section *section, struct error *error)
{
	vec_foreach(entry, &section->entries) {
		loader->line = entry->line;
		if (!pin_lid(loader, entry, error))
			return false;
	}
	return true;
}

/* Appends the ports that a word stands for, be it a selector or the name of a group. */
static bool select_ports(struct loader *loader, const char *word, selector_vec *ports,
			 struct error *error)
{
	uint32_t group = loader_find(loader, SECTION_GROUP, word), before = ports->count;

	if (group == NONE && !selector_parse(word, ports, error))
		return false;
	if (group != NONE)
		vec_foreach(selector, &loader->groups.at[group].ports)
			vec_push(ports, *selector);
	loader->selector_count += ports->count - before;
	return loader->selector_count <= MAX_MEMBERS ||
	       error_set(error, "is past the limit of %d ports named in one file", MAX_MEMBERS);
}

bool add_ports(const struct setting *setting, struct error *error)
{
	return select_ports(setting->loader, setting->text, setting->field, error);
}

bool read_group(struct loader *loader, const struct section *section, struct error *error)
{
	struct port_group group = { 0 };

	if (selector_is_valid(section->name))
		return error_set(error, "%s names ports already; call the group something else",
				 section->name);

	bool good = loader_fill(loader, SECTION_GROUP, section, &group, error);

	vec_push(&loader->groups, group);
	return good &&
	       loader_define(loader, SECTION_GROUP, section->name, loader->groups.count - 1, error);
}

static bool grant(struct partition_draft *draft, const struct selector *selector,
		  enum membership membership, struct error *error)
{
	uint64_t key = hash_mix(hash_mix(selector->id) + (selector->kind << 8 | selector->port));
	uint32_t earlier = map_get(&draft->memberships, key);

	if (!selector_may_grant(selector, error))
		return false;
	if (earlier != NONE)
		return earlier == membership ||
		       error_set(error, "lists %s, which is under \"%s\" already; list it once",
				 selector_name(selector).text, membership_name(earlier));
	map_put(&draft->memberships, key, membership);
	*vec_add(&draft->partition.members) =
		(struct member){ *selector, .membership = membership };
	return true;
}

bool add_member(const struct setting *setting, struct error *error)
{
	selector_vec ports = { 0 };
	bool good = select_ports(setting->loader, setting->text, &ports, error);

	vec_foreach(selector, &ports)
		good = good && grant(setting->field, selector,
				     membership_parse(setting->option->key), error);
	vec_free(&ports);
	return good;
}

static bool claim_pkey(struct loader *loader, struct partition *partition, struct error *error)
{
	const struct partition_policy *policy = loader->config->partitions;
	bool named_default = !strcasecmp(partition->name, "default");

	if (named_default && !partition->pkey)
		partition->pkey = PKEY_DEFAULT;
	if (!partition->pkey)
		return error_set(error, "[partition %s] needs a pkey, such as pkey = 0x0010",
				 partition->name);
	if (named_default && partition->pkey != PKEY_DEFAULT)
		return error_set(error, "the default partition's P_Key is always 0x7fff");

	uint32_t other = map_get(&loader->partition_by_pkey, partition->pkey);

	if (other != NONE)
		return error_set(error, "partitions %s and %s have the same P_Key, 0x%04x",
				 policy->partitions.at[other].name, partition->name,
				 partition->pkey);
	map_put(&loader->partition_by_pkey, partition->pkey,
		partition->pkey == PKEY_DEFAULT ? 0 : policy->partitions.count);
	return loader_define(loader, SECTION_PARTITION, partition->name, partition->pkey, error);
}

static void install_partition(struct partition_policy *policy, const struct partition *partition)
{
	struct partition *first = policy->partitions.at;

	/* Once there are partitions, no one is a full member of the default one unless named. */
	if (!policy->configured) {
		first->members.at->membership = MEMBER_LIMITED;
		first->ipoib = false;
		policy->configured = true;
	}
	if (partition->pkey == PKEY_DEFAULT) {
		vec_free(&first->members);
		*first = *partition;
	} else {
		partitions_append(policy, partition);
	}
}

bool read_partition(struct loader *loader, const struct section *section, struct error *error)
{
	struct partition_draft draft = { .ipoib_sl = NONE };

	snprintf(draft.partition.name, sizeof(draft.partition.name), "%s", section->name);

	bool good = loader_fill(loader, SECTION_PARTITION, section, &draft, error) &&
		    claim_pkey(loader, &draft.partition, error);

	map_free(&draft.memberships);
	if (!good) {
		vec_free(&draft.partition.members);
		return false;
	}
	install_partition(loader->config->partitions, &draft.partition);
	if (draft.ipoib_sl != NONE)
		map_put(&loader->config->qos->ipoib_sls, draft.partition.pkey, draft.ipoib_sl);
	return true;
}

static bool find_pkey(const struct loader *loader, const char *text, unsigned *pkey,
		      struct error *error)
{
	if (!strncasecmp(text, "0x", 2))
		return value_parse_pkey(text, pkey, error);
	*pkey = strcasecmp(text, "default") ? loader_find(loader, SECTION_PARTITION, text)
					    : PKEY_DEFAULT;
	return *pkey != NONE ||
	       error_set(error, "is neither a [partition] of this file nor a P_Key such as 0x0010");
}

bool set_partition(const struct setting *setting, struct error *error)
{
	return find_pkey(setting->loader, setting->text, setting->field, error);
}

bool add_partition(const struct setting *setting, struct error *error)
{
	const char *text = setting->text;
	const char *dash = strncasecmp(text, "0x", 2) ? text + strlen(text) : strchrnul(text, '-');
	unsigned first, last;

	if (!find_pkey(setting->loader, text_label("%.*s", (int)(dash - text), text).text, &first,
		       error) ||
	    !find_pkey(setting->loader, *dash ? dash + 1 : text, &last, error))
		return false;
	*vec_add((range_vec *)setting->field) = (struct range){ first, last };
	return first <= last || error_set(error, "ends before it begins");
}

bool read_multicast(struct loader *loader, const struct section *section, struct error *error)
{
	struct partition_policy *policy = loader->config->partitions;
	struct fixed_group group = { .sl = NONE };
	uint8_t broadcast[sizeof(group.mgid)];

	if (policy->groups.count == MAX_FIXED_GROUPS)
		return error_set(error, "more than the %d groups that there are LIDs for",
				 MAX_FIXED_GROUPS);
	if (!loader_fill(loader, SECTION_MULTICAST, section, &group, error) ||
	    !loader_define(loader, SECTION_MULTICAST, section->name, 0, error))
		return false;

	const struct partition *partition = partitions_by_pkey(policy, group.pkey);
	uint64_t key = hash_bytes(group.mgid, sizeof(group.mgid));

	ipoib_broadcast_mgid(group.pkey, broadcast);
	if (!partition)
		return error_set(error, "no [partition] has the P_Key 0x%04x", group.pkey);
	group.mtu = group.mtu ? group.mtu : partition->ipoib_mtu;
	group.rate = group.rate ? group.rate : partition->ipoib_rate;
	if (ipoib_owns_mgid(group.mgid) &&
	    ipoib_pkey_of_mgid(group.mgid) != (group.pkey | PKEY_FULL))
		return error_set(
			error, "the mgid of an IPoIB group in %s must have %04x as its third word",
			partition->name, group.pkey | PKEY_FULL);
	if (partition->ipoib && !memcmp(group.mgid, broadcast, sizeof(broadcast)))
		return error_set(
			error,
			"this is the broadcast group of %s; set ipoib = no there to define it here",
			partition->name);
	if (map_get(&loader->group_by_mgid, key) != NONE)
		return error_set(error, "the group on line %u has the same mgid",
				 map_get(&loader->group_by_mgid, key));
	map_put(&loader->group_by_mgid, key, section->line);
	vec_push(&policy->groups, group);
	return true;
}

static bool check_class(const struct qos_policy *policy, const struct traffic_class *class,
			struct error *error)
{
	unsigned total = class->share;

	if (policy->classes.count == MAX_CLASSES)
		return error_set(error, "more than %d classes", MAX_CLASSES);
	if (class->share && class->strict)
		return error_set(error, "class %s has a share and strict priority; choose one",
				 class->name);
	vec_foreach(other, &policy->classes) {
		total += other->share;
		if (other->sl == class->sl && (other->share || other->strict) &&
		    (class->share || class->strict))
			return error_set(error,
					 "classes %s and %s both set the bandwidth of SL %u; give "
					 "each its own SL",
					 other->name, class->name, class->sl);
	}
	return total <= WHOLE_LINK ||
	       error_set(error, "with class %s the shares add up to %g%%, more than the link has",
			 class->name, 100.0 * total / WHOLE_LINK);
}

bool read_class(struct loader *loader, const struct section *section, struct error *error)
{
	struct qos_policy *policy = loader->config->qos;
	struct traffic_class class = { .lifetime = NONE };

	snprintf(class.name, sizeof(class.name), "%s", section->name);
	if (!loader_fill(loader, SECTION_CLASS, section, &class, error) ||
	    !loader_define(loader, SECTION_CLASS, class.name, policy->classes.count, error) ||
	    !check_class(policy, &class, error))
		return false;
	if (!strcasecmp(class.name, "default"))
		policy->default_class = policy->classes.count;
	vec_push(&policy->classes, class);
	return true;
}

bool set_class(const struct setting *setting, struct error *error)
{
	unsigned *index = setting->field;

	*index = loader_find(setting->loader, SECTION_CLASS, setting->text);
	return *index != NONE || error_set(error, "is not a [class] of this file");
}

bool add_port_criterion(const struct setting *setting, struct error *error)
{
	struct port_criterion *ports = setting->field;
	uint32_t first = ports->sorted.count;

	ports->given = true;
	if (!select_ports(setting->loader, setting->text, &ports->sorted, error))
		return false;
	for (uint32_t i = first; i < ports->sorted.count; i++)
		if (ports->sorted.at[i].kind == SELECT_MANAGER)
			return error_set(error,
					 "includes the manager, which a rule cannot follow from "
					 "port to port; give its GUID");
	return true;
}

bool read_rule(struct loader *loader, const struct section *section, struct error *error)
{
	struct qos_policy *policy = loader->config->qos;
	struct traffic_rule *rule = vec_add(&policy->rules);

	if (policy->rules.count > MAX_RULES)
		return error_set(error, "more than %d rules", MAX_RULES);
	rule->name = text_label("%s", section->name);
	if (!loader_fill(loader, SECTION_RULE, section, rule, error))
		return false;
	vec_sort(&rule->source.sorted, selector_compare);
	vec_sort(&rule->destination.sorted, selector_compare);
	vec_sort(&rule->endpoint.sorted, selector_compare);

	/* A rule that has lost its criteria would silently capture all traffic. */
	if (section->entries.count == 1)
		return error_set(error,
				 "[rule %s] says nothing to match; traffic that no rule matches "
				 "goes to [class default]",
				 section->name);
	return loader_define(loader, SECTION_RULE, section->name, 0, error);
}

static struct raw_tables *tables_by_name(struct qos_policy *policy, const char *name)
{
	for (enum port_role role = 0; role < ROLE_COUNT; role++)
		if (!strcasecmp(name, port_role_name(role)))
			return &policy->raw_by_role[role];
	return *name ? NULL : &policy->raw;
}

bool read_qos(struct loader *loader, const struct section *section, struct error *error)
{
	struct qos_policy *policy = loader->config->qos;
	struct raw_tables *tables = tables_by_name(policy, section->name);

	if (!tables)
		return error_set(
			error, "%.40s is not a kind of port; use adapter, switch, port0 or router",
			section->name);
	if (!section->entries.count)
		return true;
	if (!loader_define(loader, SECTION_QOS, section->name, 0, error) ||
	    !loader_fill(loader, SECTION_QOS, section, tables, error))
		return false;
	if (tables != &policy->raw_by_role[ROLE_ROUTER] &&
	    tables->sl2vl.vls[loader->config->sm_sl] == DROP_VL)
		return error_set(error,
				 "sl2vl drops SL %u, on which hosts ask the manager for paths; "
				 "change it or sm_sl",
				 loader->config->sm_sl);
	if (raw_tables_given(&policy->raw) && qos_policy_schedules(policy))
		return error_set(error,
				 "these tables would replace the shares of the classes on every "
				 "port; remove one or the other, or name a kind of port, as in "
				 "[qos router]");
	return true;
}
