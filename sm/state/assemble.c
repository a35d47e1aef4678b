#include "sm/state/assemble.h"

#include "sm/state/additions.h"
#include "sm/state/isolation.h"
#include "sm/state/secrets.h"

static bool check_isolation(const struct state *state, const struct config *config,
			    struct error *error)
{
	if (!isolation_was_in_force(state) || config->partitions->configured)
		return true;
	return error_set(
		error,
		"%s, but partitions were in force, and every port would reach every other; "
		"restore them, or to open the fabric write [partition default] with full = all",
		config->from_file ? "no partition is defined" : "the file is missing");
}

static bool grant_alike(const struct partition *a, const struct partition *b)
{
	if (a->pkey != b->pkey || a->index0 != b->index0 || a->members.count != b->members.count)
		return false;
	for (uint32_t i = 0; i < a->members.count; i++) {
		const struct member *x = &a->members.at[i], *y = &b->members.at[i];

		if (x->membership != y->membership || selector_compare(&x->selector, &y->selector))
			return false;
	}
	return true;
}

/*
 * While nobody knows what was added at run time, a member that leaves the file would keep its key,
 * and a new partition could take the key of a tenant.
 */
static bool check_unchanged(const struct partition_policy *file,
			    const struct partition_policy *running, struct error *error)
{
	struct partition_policy *before = partitions_copy(running);

	additions_strip(before);

	bool alike = before->partitions.count == file->partitions.count;

	for (uint32_t i = 0; alike && i < file->partitions.count; i++)
		alike = grant_alike(&before->partitions.at[i], &file->partitions.at[i]);
	partitions_free(before);
	if (alike)
		return true;
	return error_set(error, "partitions cannot change while state file partitions is damaged; "
				"restore it, or run \"ibsmctl discard partitions\"");
}

bool assemble_config(const struct state *state, struct config *config, const struct config *running,
		     struct error *error)
{
	if (!check_isolation(state, config, error))
		return false;
	if (!running)
		return additions_merge(additions_of(state), config->partitions, error);
	if (state_is_undecided(state, &additions_document) &&
	    !check_unchanged(config->partitions, running->partitions, error))
		return false;

	struct additions *additions = additions_extract(running->partitions);
	bool merged = additions_merge(additions, config->partitions, error);

	additions_free(additions);
	return merged;
}

void assemble_record(struct state *state, const struct config *config)
{
	secrets_record(state, config);
	isolation_record(state, partitions_isolate(config->partitions));
	if (!state_is_undecided(state, &additions_document))
		state_record(state, &additions_document, additions_extract(config->partitions));
}

usec_t assemble_usable_at(const struct state *state)
{
	usec_t secrets = state_usable_at(state, &secrets_document);
	usec_t isolation = state_usable_at(state, &isolation_document);
	usec_t additions = state_usable_at(state, &additions_document);

	return MAX(secrets, MAX(isolation, additions));
}
