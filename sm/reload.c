#include "cli/names.h"
#include "sm/manager.h"
#include "sm/state/assemble.h"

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

static bool refuse(struct manager *m, struct change *change, const struct error *error)
{
	sm_log(&m->sm, LOG_ERR, "reload refused, and the old configuration stays: %s", error->text);
	change_free(change);
	return false;
}

/* Merges in what was added at run time. 'path' is for the error, and may be NULL. */
static bool complete(const struct manager *m, struct config *config, const char *path,
		     struct error *error)
{
	if (assemble_config(m->state, config, m->sm.config, error))
		return true;
	if (path)
		error_prefix(error, "%s: ", path);
	return false;
}

static bool begin(struct manager *m, struct change change, const char *path, struct error *error)
{
	if (!complete(m, change.config, path, error))
		return refuse(m, &change, error);
	error_set(&change.note, "configuration reloaded");
	changes_record(m, change);
	return true;
}

/* The change under way may yet give a cause for refusal, but most are known now. */
static bool queue(struct manager *m, struct change change, const char *path, struct error *error)
{
	struct config *trial = config_copy(change.config);
	bool good = complete(m, trial, path, error);

	config_free(trial);
	if (!good)
		return refuse(m, &change, error);
	change_free(&m->changes.next_reload);
	m->changes.next_reload = change;
	return true;
}

static bool reload(struct manager *m, struct config *config, const char *path, struct error *error)
{
	struct change change = { .config = config };

	if (!config || !read_names(&change, error))
		return refuse(m, &change, error);
	damage_look_for_restored(m);
	if (sm_is_changing(&m->sm))
		return queue(m, change, path, error);
	return begin(m, change, path, error);
}

void reload_take_turn(struct manager *m)
{
	struct change change = m->changes.next_reload;
	struct error error;

	m->changes.next_reload = (struct change){ 0 };
	if (!begin(m, change, NULL, &error))
		NOTIFY(m, change_ended, error.text);
}

bool sm_reload(struct sm *sm, struct config *config)
{
	struct error error;

	return reload(manager_of(sm), config, NULL, &error);
}

bool sm_reload_file(struct sm *sm, const struct config_source *source, struct error *error)
{
	return reload(manager_of(sm), read_file(sm, source, error), source->path, error);
}

struct config *sm_draft_reload(const struct sm *sm, const struct config_source *source,
			       struct error *error)
{
	struct change change = { .config = read_file(sm, source, error) };
	struct config *draft = NULL;

	if (change.config && read_names(&change, error) &&
	    complete(manager_of(sm), change.config, source->path, error)) {
		draft = change.config;
		change.config = NULL;
	}
	change_free(&change);
	return draft;
}

/* At the start, a bad map is not worth leaving the fabric unmanaged for. */
void reload_start(struct manager *m)
{
	const char *path = m->sm.config->node_name_map;
	struct error error;

	names_free(m->sm.names);
	if (path && !names_load(m->sm.names, path, &error))
		sm_log(&m->sm, LOG_WARNING, "the node-name map is not used: %s", error.text);
	reload_warn_of_names(m);
}

void reload_warn_of_names(struct manager *m)
{
	vec_foreach(warning, &m->sm.names->warnings)
		sm_log(&m->sm, LOG_WARNING, "%s", *warning);
}

void reload_init(struct manager *m)
{
	m->sm.names = xcalloc(1, sizeof(*m->sm.names));
}

void reload_free(struct manager *m)
{
	names_free(m->sm.names);
	free(m->sm.names);
}
