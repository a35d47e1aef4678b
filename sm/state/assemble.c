#include "sm/state/assemble.h"

#include "sm/state/additions.h"
#include "sm/state/isolation.h"
#include "sm/state/keyring.h"
#include "sm/state/secrets.h"

static bool check_isolation(const struct state *state, const struct config *config,
			    const struct config *running, struct error *error)
{
	bool isolated = running && partitions_isolate(running->partitions);

	if (config->partitions->configured || (!isolated && !isolation_is_lacking(state, config)))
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

bool assemble_keeps_partitions(const struct config *config, const struct config *running)
{
	const struct partition_policy *file = config->partitions;
	struct partition_policy *before = partitions_copy(running->partitions);

	additions_strip(before);

	bool alike = before->partitions.count == file->partitions.count;

	for (uint32_t i = 0; alike && i < file->partitions.count; i++)
		alike = grant_alike(&before->partitions.at[i], &file->partitions.at[i]);
	partitions_free(before);
	return alike;
}

bool assemble_config(const struct state *state, struct config *config, const struct config *running,
		     struct error *error)
{
	config->keyring = keyring_for(config, state);
	return check_isolation(state, config, running, error) &&
	       additions_merge(additions_of(state), config->partitions, error);
}

usec_t assemble_usable_at(const struct state *state)
{
	usec_t secrets = MAX(state_usable_at(state, &secrets_document),
			     state_usable_at(state, &own_secret_document));
	usec_t isolation = state_usable_at(state, &isolation_document);
	usec_t additions = state_usable_at(state, &additions_document);

	return MAX(secrets, MAX(isolation, additions));
}
