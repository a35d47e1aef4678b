#include "sm/resolving.h"

#include "sm/changes.h"
#include "sm/doubting.h"
#include "sm/program/held_keys.h"
#include "sm/replication/replication.h"
#include "sm/state/additions.h"
#include "sm/state/documents.h"
#include "sm/state/doubts.h"

/* Within this time, the same command to the next manager is a repeat, and not a slip. */
#define REPEAT_TIME (10 * MINUTE)

static bool keep_found_keys(struct sm *sm, struct error *error)
{
	struct change change = { .recomposes = true };

	if (!doubting_is_holding(sm->parts->doubting))
		return error_set(error, "only the master, which has read the ports, can do that");

	struct partition_policy *policy = partitions_copy(sm->config->partitions);

	held_keys_make_members(sm->parts->program->held_keys, policy);

	struct additions *additions = additions_extract(policy, NONE);

	additions_keep_unused(additions, additions_of(sm->core.state), policy, policy);
	partitions_free(policy);
	change.ends_doubts = true;
	error_set(&change.note, "the P_Keys found on the ports are now the run-time partitions");
	changes_propose(sm->parts->changes, change, &additions_document, additions, NULL);
	return true;
}

bool sm_resolve_keys(struct sm *sm, bool keep_found, struct error *error)
{
	struct change change = { 0 };

	if (!doubts_of(sm->core.state)->count)
		return error_set(error, "no P_Keys are held, so there is nothing to resolve");
	if (!changes_may_store(sm->parts->changes, &additions_document, error))
		return false;
	if (keep_found)
		return keep_found_keys(sm, error);
	error_set(&change.note, "the stored partitions replace the P_Keys found on the ports");
	changes_propose(sm->parts->changes, change, &doubts_document, doubts_document.create(),
			NULL);
	return true;
}

void sm_list_disputes(const struct sm *sm, dispute_vec *disputes)
{
	for (const struct state_document *const *each = state_documents; *each; each++) {
		const struct ledger *ledger = state_ledger(sm->core.state, *each);

		for (uint32_t i = 0; (*each)->needs_decision && i < ledger->entries.count; i++) {
			const struct ledger_entry *entry = &ledger->entries.at[i];

			if (!entry->disputed)
				continue;
			vec_push(disputes,
				 ((struct dispute){ (*each)->name, entry->line, !entry->removed }));
			i = ledger_end_of_key(ledger, i) - 1; /* one for each key */
		}
	}
}

bool sm_resolve_disputes(struct sm *sm, struct error *error)
{
	struct change change = { 0 };
	struct buffer lines = { 0 };
	dispute_vec disputes = { 0 };

	sm_list_disputes(sm, &disputes);
	if (!disputes.count)
		return error_set(error, "no change is in dispute");

	const struct state_document *document = state_document_named(disputes.at[0].document);
	bool may_store = changes_may_store(sm->parts->changes, document, error);

	vec_foreach(dispute, &disputes)
		if (dispute->document == document->name)
			buffer_printf(&lines, "%s\n", dispute->line);
	if (may_store) {
		error_set(&change.note, "the disputes over %s are closed", document->name);
		changes_propose(sm->parts->changes, change, document,
				ledger_value(state_ledger(sm->core.state, document)), lines.data);
	}
	buffer_free(&lines);
	vec_free(&disputes);
	return may_store;
}

bool resolving_describe_disputes(const struct sm *sm, struct error *alarm)
{
	dispute_vec disputes = { 0 };

	sm_list_disputes(sm, &disputes);

	uint32_t count = disputes.count;

	if (count)
		error_set(alarm,
			  "managers that were apart made changes that clash, and %u %s settled on "
			  "the safe side; see \"ibsmctl disputes\"",
			  count, count == 1 ? "was" : "were");
	vec_free(&disputes);
	return count;
}

/* NULL if there is no other manager that a script could have asked first. */
static void *removed_lately(const struct sm *sm, const struct state_document *document)
{
	usec_t date = env_date(sm->env);

	if (!replication_has_met_any(sm->core.replication))
		return NULL;
	return ledger_removed_value(state_ledger(sm->core.state, document),
				    date - MIN(date, REPEAT_TIME));
}

struct drains *sm_drains_ended_lately(const struct sm *sm)
{
	return removed_lately(sm, &drains_document);
}

bool sm_find_removed_partition(const struct sm *sm, const char *name, struct partition *partition)
{
	struct additions *removed = removed_lately(sm, &additions_document);
	const struct partition *found = removed ? additions_find(removed, name) : NULL;
	bool is_found = found;

	if (is_found) {
		*partition = *found;
		memset(&partition->members, 0, sizeof(partition->members));
	}
	if (removed)
		additions_free(removed);
	return is_found;
}
