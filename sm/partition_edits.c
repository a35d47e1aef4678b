/* Run-time partitions and members. All that can refuse an edit is checked before it is stored. */
#include <strings.h>

#include "sm/changes.h"
#include "sm/observers.h"
#include "sm/program/held_keys.h"
#include "sm/program/isolation.h"
#include "sm/state/additions.h"
#include "util/bytes.h"

#define PKEY_REST (24 * HOUR) /* hosts may still have the freed key in their configuration */

static bool is_listed(const struct partition *partition, const struct selector *selector)
{
	for (uint32_t i = 0; partition && i < partition->members.count; i++)
		if (!selector_compare(&partition->members.at[i].selector, selector))
			return true;
	return false;
}

/* One that is listed already, as a standby may have done unchecked, can still be removed. */
static bool members_may_match(const struct sm *sm, const struct edit_outcome *outcome,
			      struct error *error)
{
	const struct partition *partition =
		partitions_by_pkey(sm->config->partitions, outcome->pkey);
	struct error why;

	vec_foreach(member, &outcome->named)
		if (!selector_may_match(member, &sm->subnet.fabric, &why) &&
		    !is_listed(partition, member))
			return error_as(error, ERROR_INVALID,
					"%s %s; see \"ibsmctl nodes\" on the master",
					selector_name(member).text, why.text);
	return true;
}

/* A port that lacks keys already, through the file, holds up only the edits that cost it more. */
static bool keys_fit(struct sm *sm, const struct config *edited, struct error *error)
{
	const struct fabric *fabric = &sm->subnet.fabric;
	struct program *program = sm->parts->program;
	struct error known;

	for (uint32_t port = 0; port < fabric->ports.count; port++) {
		if (!fabric_is_end_port(fabric, port) || !fabric_is_attached(fabric, port))
			continue;

		unsigned left_out = isolation_left_out(program, edited, port, error);

		if (left_out && left_out > isolation_left_out(program, sm->config, port, &known))
			return false;
	}
	return true;
}

/* Only a master with routes knows enough. What a standby lets through becomes an alarm later. */
static bool fabric_has_room(struct sm *sm, const struct edit_outcome *outcome, struct error *error)
{
	if (!sm->view.fabric)
		return true;
	if (keys_fit(sm, outcome->config, error) &&
	    observers_have_room(sm, outcome->config, outcome->pkey, error))
		return true;
	return error_prefix(error, "there is no room, so nothing has changed: ") ||
	       error_classify(error, ERROR_NO_ROOM);
}

/* The lines that an edit speaks of, whether or not it changes them. */
static void list_asked(const struct partition *partition, const struct partition_edit *edit,
		       const selector_vec *named, struct buffer *lines)
{
	if (edit->action == PARTITION_ADD)
		additions_format_partition(partition, lines);
	vec_foreach(selector, named)
		additions_format_member(
			partition, &(struct member){ *selector, .membership = MEMBER_FULL }, lines);
}

static void propose(struct sm *sm, const struct edit_outcome *outcome,
		    const struct partition_edit *edit)
{
	static const char *const verbs[] = {
		[PARTITION_ADD] = "partition add",
		[PARTITION_REMOVE] = "partition remove",
		[PARTITION_SET] = "partition set",
		[PARTITION_ADD_MEMBERS] = "member add",
		[PARTITION_REMOVE_MEMBERS] = "member remove",
	};
	const struct partition_policy *old = sm->config->partitions,
				      *new = outcome->config->partitions;
	unsigned pkey = outcome->pkey;
	const struct partition *before = partitions_by_pkey(old, pkey);
	const struct partition *after = partitions_by_pkey(new, pkey);
	struct additions *stored = state_read_section(sm->core.state, &additions_document, pkey);
	struct additions *section = additions_extract(new, pkey);
	struct change change = { .pkey = pkey };
	struct buffer asked = { 0 };

	error_set(&change.note, "run-time change: %s %.64s", verbs[edit->action], edit->name);
	if (before)
		additions_format_one(before, &change.before);
	if (after) {
		additions_format_one(after, &change.after);
		list_asked(after, edit, &outcome->named, &asked);
	}
	additions_keep_unused(section, stored, old, new);
	changes_propose(sm->parts->changes, change, &additions_document, section, asked.data);
	additions_free(stored);
	buffer_free(&asked);
}

/* The end port that a GUID or a cable stands for now, or NONE. */
static uint32_t port_of_selector(const struct fabric *fabric, const struct selector *selector)
{
	if (selector->kind == SELECT_GUID)
		return map_get(&fabric->port_by_guid, selector->id);

	uint32_t port = selector->kind == SELECT_CABLE
				? fabric_find_port(fabric, selector->id, selector->port)
				: NONE;

	return port == NONE ? NONE : fabric->ports.at[port].peer;
}

static bool is_free(const struct sm *sm, const struct selector *member, unsigned pkey,
		    struct error *error)
{
	const struct fabric *fabric = &sm->subnet.fabric;
	struct selector names[MAX_SELECTORS_OF_PORT] = { *member };
	uint32_t port = port_of_selector(fabric, member);
	unsigned count = port == NONE ? 1 : selectors_of_port(fabric, port, false, names);
	const struct partition *holder =
		partitions_find_holder(sm->config->partitions, names, count, pkey);

	if (member->kind != SELECT_GUID && member->kind != SELECT_CABLE)
		return error_as(error, ERROR_INVALID,
				"%s is not one port, so it cannot be exclusive",
				selector_name(member).text);
	return !holder || error_as(error, ERROR_CONFLICT, "%s belongs to partition %s",
				   selector_name(member).text, holder->name);
}

static bool members_are_free(const struct sm *sm, const struct edit_outcome *outcome,
			     struct error *error)
{
	vec_foreach(member, &outcome->named)
		if (!is_free(sm, member, outcome->pkey, error))
			return false;
	return true;
}

static bool may_edit(const struct sm *sm, const struct partition_edit *edit, struct error *error)
{
	const struct config *config = sm->config;

	if (!changes_may_store(sm->parts->changes, &additions_document, error))
		return false;
	if (held_keys_apply(&sm->core))
		return error_as(error, ERROR_CONFLICT,
				"ports keep the P_Keys that they hold for now, so partitions "
				"cannot change; see \"ibsmctl status\" on the master");
	if (edit->action == PARTITION_ADD && !config->partitions->configured &&
	    !partitions_by_name(config->partitions, edit->name))
		return error_as(
			error, ERROR_CONFLICT,
			"a partition would isolate nothing, since every port is a full member "
			"of the default one; in ibsmd.conf, write [partition default] with "
			"limited = all to keep tenants apart, or with full = all to leave it "
			"open, and reload");
	if (edit->class && strcasecmp(edit->class, "none") != 0 &&
	    !qos_find_class(config->qos, edit->class))
		return error_as(error, ERROR_NOT_FOUND, "ibsmd.conf has no [class %.64s]",
				edit->class);
	return true;
}

static bool draft(const struct sm *sm, struct partition_edit edit, struct edit_outcome *outcome,
		  struct error *error)
{
	uint64_t resting[BIT_WORDS(PKEY_FULL)] = { 0 };
	usec_t date = env_date(sm->env);

	if (edit.action == PARTITION_ADD && !edit.pkey)
		additions_mark_freed(sm->core.state, date - MIN(date, PKEY_REST), resting);
	edit.resting = resting;
	return config_edit_partitions(sm->config, &edit, outcome, error);
}

bool sm_edit_partitions(struct sm *sm, const struct partition_edit *edit, struct error *error)
{
	struct edit_outcome outcome;

	if (!may_edit(sm, edit, error) || !draft(sm, *edit, &outcome, error))
		return false;

	/* The answer to an edit that does nothing still waits for the standbys, as any other. */
	if (outcome.pkey == NONE) {
		outcome.pkey = PKEY_DEFAULT;
		outcome.named.count = 0;
	}

	bool good = (edit->may_be_absent || members_may_match(sm, &outcome, error)) &&
		    (!edit->is_exclusive || members_are_free(sm, &outcome, error)) &&
		    fabric_has_room(sm, &outcome, error);

	if (good)
		propose(sm, &outcome, edit);
	edit_outcome_free(&outcome);
	return good;
}
