#include "sm/reload.h"

#include "sm/changes.h"
#include "sm/damage.h"
#include "sm/doubting.h"
#include "sm/observers.h"
#include "sm/state/additions.h"
#include "sm/state/assemble.h"
#include "sm/subnet/journal.h"

/* Fills in the names that go with change->config. */
static bool read_names(struct change *change, struct error *error)
{
	const char *path = change->config->node_name_map;

	change->names = xcalloc(1, sizeof(*change->names));
	if (path && !names_load(change->names, path, error))
		return error_prefix(error, "node_name_map: ");
	return true;
}

/* A file that was there at the last reading must not count as empty when it has vanished. */
static struct config *read_file(const struct sm *sm, const struct config_source *source,
				struct error *error)
{
	struct config_source file = *source;

	if (sm->config->from_file)
		file.optional = false;
	return config_load(&file, error);
}

static bool refuse(struct sm *sm, struct change *change, const struct error *error)
{
	journal_log(sm->core.journal, LOG_ERR,
		    "reload refused, and the old configuration stays: %s", error->text);
	change_free(change);
	return false;
}

/*
 * While nobody knows what was added at run time, a member that leaves the file would keep its key,
 * and a new partition could take the key of a tenant.
 */
static bool check_partitions(const struct sm *sm, const struct config *config, struct error *error)
{
	bool is_damaged = state_is_undecided(sm->core.state, &additions_document);

	if (!is_damaged && !doubting_is_holding(sm->parts->doubting))
		return true;
	if (assemble_keeps_partitions(config, sm->config))
		return true;
	if (is_damaged)
		return error_as(error, ERROR_CONFLICT,
				"partitions cannot change while state file partitions is "
				"damaged; restore it, or run \"ibsmctl discard partitions\"");
	return error_as(error, ERROR_CONFLICT,
			"partitions cannot change while ports keep the P_Keys that they "
			"hold; see \"ibsmctl status\"");
}

/* Merges in what was added at run time. 'path' is for the error, and may be NULL. */
static bool complete(const struct sm *sm, struct config *config, const char *path,
		     struct error *error)
{
	if (check_partitions(sm, config, error) &&
	    assemble_config(sm->core.state, config, sm->config, error))
		return true;
	if (path)
		error_prefix(error, "%s: ", path);
	return false;
}

static bool begin(struct sm *sm, struct change change, const char *path, struct error *error)
{
	if (!complete(sm, change.config, path, error))
		return refuse(sm, &change, error);
	error_set(&change.note, "configuration reloaded");
	changes_record(sm->parts->changes, change);
	return true;
}

static void take_turn(struct sm *sm, struct change change)
{
	struct error error;

	if (!begin(sm, change, NULL, &error))
		NOTIFY(sm, change_ended, error.text);
}

/* The change under way may yet give a cause for refusal, but most are known now. */
static bool queue(struct sm *sm, struct change change, const char *path, struct error *error)
{
	struct config *trial = config_copy(change.config);
	bool good = complete(sm, trial, path, error);

	config_free(trial);
	if (!good)
		return refuse(sm, &change, error);
	changes_queue(sm->parts->changes, change, take_turn);
	return true;
}

static bool reload(struct sm *sm, struct config *config, const char *path, struct error *error)
{
	struct change change = { .config = config };

	if (!config || !read_names(&change, error))
		return refuse(sm, &change, error);
	damage_look_for_restored(sm->parts->damage);
	if (sm_is_changing(sm))
		return queue(sm, change, path, error);
	return begin(sm, change, path, error);
}

bool sm_reload(struct sm *sm, struct config *config)
{
	struct error error;

	return reload(sm, config, NULL, &error);
}

bool sm_reload_file(struct sm *sm, const struct config_source *source, struct error *error)
{
	return reload(sm, read_file(sm, source, error), source->path, error);
}

struct config *sm_draft_reload(const struct sm *sm, const struct config_source *source,
			       struct error *error)
{
	struct change change = { .config = read_file(sm, source, error) };
	struct config *draft = NULL;

	if (change.config && read_names(&change, error) &&
	    complete(sm, change.config, source->path, error)) {
		draft = change.config;
		change.config = NULL;
	}
	change_free(&change);
	return draft;
}

/* At the start, a bad map is not worth leaving the fabric unmanaged for. */
void reload_first_names(struct sm *sm)
{
	const char *path = sm->config->node_name_map;
	struct error error;

	if (path && !names_load(sm->names, path, &error))
		journal_log(sm->core.journal, LOG_WARNING, "the node-name map is not used: %s",
			    error.text);
	vec_foreach(warning, &sm->names->warnings)
		journal_log(sm->core.journal, LOG_WARNING, "%s", *warning);
}
