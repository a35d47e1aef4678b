/* Run-time partitions and members. All that can refuse an edit is checked before it is stored. */
#include "sm/changes.h"
#include "sm/observers.h"
#include "sm/program/held_keys.h"
#include "sm/program/isolation.h"
#include "sm/state/additions.h"

static bool is_listed(const struct partition *partition, const struct selector *selector)
{
	for (uint32_t i = 0; partition && i < partition->members.count; i++)
		if (!selector_compare(&partition->members.at[i].selector, selector))
			return true;
	return false;
}

/* One that is listed already, as a standby may have done unchecked, can still be removed. */
static bool members_may_match(const struct sm *sm, const struct partition_edit *edit,
			      struct error *error)
{
	struct error why;
	const struct partition *partition =
		config_find_partition(sm->config->partitions, edit->name, &why);
	selector_vec members = { 0 };
	bool good = config_parse_members(edit, &members, error);

	for (uint32_t i = 0; good && i < members.count; i++) {
		const struct selector *member = &members.at[i];

		if (!selector_may_match(member, &sm->subnet.fabric, &why) &&
		    !is_listed(partition, member))
			good = error_set(error, "%s %s; see \"ibsmctl nodes\" on the master",
					 selector_name(member).text, why.text);
	}
	vec_free(&members);
	return good;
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
static bool fabric_has_room(struct sm *sm, const struct config *edited, struct error *error)
{
	if (!sm->view.fabric)
		return true;
	if (keys_fit(sm, edited, error) && observers_have_room(sm, edited, error))
		return true;
	return error_prefix(error, "there is no room, so nothing has changed: ");
}

/* The lines that an edit speaks of, whether or not it changes them. */
static void list_asked(const struct config *edited, const struct partition_edit *edit,
		       struct buffer *lines)
{
	struct error ignored;
	const struct partition *partition =
		config_find_partition(edited->partitions, edit->name, &ignored);
	selector_vec members = { 0 };

	if (!partition)
		return;
	if (edit->action == PARTITION_ADD)
		additions_format_partition(partition, lines);
	config_parse_members(edit, &members, &ignored);
	vec_foreach(selector, &members)
		additions_format_member(partition, &(struct member){ *selector, MEMBER_FULL, true },
					lines);
	vec_free(&members);
}

static void propose(struct sm *sm, const struct config *edited, const struct partition_edit *edit,
		    struct change change)
{
	struct additions *additions = additions_extract(edited->partitions);
	struct buffer asked = { 0 };

	additions_keep_unused(additions, additions_of(sm->core.state), sm->config->partitions,
			      edited->partitions);
	list_asked(edited, edit, &asked);
	changes_propose(sm->parts->changes, change, &additions_document, additions, asked.data);
	buffer_free(&asked);
}

bool sm_edit_partitions(struct sm *sm, const struct partition_edit *edit, struct error *error)
{
	static const char *const verbs[] = {
		[PARTITION_ADD] = "partition add",
		[PARTITION_REMOVE] = "partition remove",
		[PARTITION_ADD_MEMBERS] = "member add",
		[PARTITION_REMOVE_MEMBERS] = "member remove",
	};
	struct change change = { .recomposes = true };

	if (!changes_may_store(sm->parts->changes, &additions_document, error))
		return false;
	if (held_keys_apply(&sm->core))
		return error_set(error,
				 "ports keep the P_Keys that they hold for now, so partitions "
				 "cannot change; see \"ibsmctl status\" on the master");

	struct config *edited = config_edit_partitions(sm->config, edit, error);
	bool good =
		edited && members_may_match(sm, edit, error) && fabric_has_room(sm, edited, error);

	if (good) {
		error_set(&change.note, "run-time change: %s %.64s, naming %zu member%s",
			  verbs[edit->action], edit->name, edit->member_count,
			  text_plural(edit->member_count));
		propose(sm, edited, edit, change);
	}
	config_free(edited);
	return good;
}
