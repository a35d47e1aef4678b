/* From a document to a configuration, by the table of options. */
#include "config/loader.h"

#include <errno.h>

#include "config/values.h"
#include "util/file.h"
#include "util/hash.h"

enum {
	MAX_CONFIG_SIZE = 64 << 20,
	SHOWN = 60 /* how much of a bad word an error repeats */
};

/* Sections that have no reader hold plain settings of struct config. */
static section_reader_fn *const readers[SECTION_COUNT] = {
	[SECTION_LIDS] = read_lids,
	[SECTION_GROUP] = read_group,
	[SECTION_PARTITION] = read_partition,
	[SECTION_MULTICAST] = read_multicast,
	[SECTION_CLASS] = read_class,
	[SECTION_RULE] = read_rule,
	[SECTION_QOS] = read_qos,
	[SECTION_ROUTE] = read_route,
};

uint32_t loader_find(const struct loader *loader, enum section_id id, const char *name)
{
	return map_get(&loader->names, section_key(id, name));
}

bool loader_define(struct loader *loader, enum section_id id, const char *name, uint32_t index,
		   struct error *error)
{
	if (loader_find(loader, id, name) != NONE)
		return error_set(error, "[%s%s%s] appears twice; join the two", config_sections[id],
				 *name ? " " : "", name);
	map_put(&loader->names, section_key(id, name), index);
	return true;
}

/* SECTION_COUNT stands for any section. */
static const struct config_option *find_option(enum section_id id, const char *key)
{
	for (size_t i = 0; i < config_option_count; i++)
		if ((id == SECTION_COUNT || config_options[i].section == id) &&
		    !strcmp(config_options[i].key, key))
			return &config_options[i];
	return NULL;
}

void loader_blame(struct loader *loader, enum section_id id, const char *key)
{
	loader->line = loader->set_on[find_option(id, key) - config_options];
}

static const char *suggest_key(enum section_id id, const char *key)
{
	const char *keys[MAX_OPTIONS];
	size_t count = 0;

	for (size_t i = 0; i < config_option_count; i++)
		if (id == SECTION_COUNT || config_options[i].section == id)
			keys[count++] = config_options[i].key;
	return text_suggest(key, keys, count);
}

static bool unknown_key(enum section_id id, const char *given, struct error *error)
{
	/* After a blank there may be a value, and that may be a secret. */
	struct label key = text_label("%.*s", (int)MIN(strcspn(given, " \t"), SHOWN), given);
	const char *near = suggest_key(id, key.text), *far = suggest_key(SECTION_COUNT, key.text);
	const struct config_option *elsewhere = find_option(SECTION_COUNT, key.text);

	if (!strcmp(key.text, "m_key") || !strcmp(key.text, "mkey"))
		return error_set(error,
				 "unknown key %s; the M_Key goes in a file that m_key_file names",
				 key.text);
	if (elsewhere && elsewhere->section != id)
		return error_set(error, "%s belongs in [%s]", key.text,
				 config_sections[elsewhere->section]);
	if (near && id != SECTION_COUNT)
		return error_set(error, "unknown key %s in [%s]; did you mean %s?", key.text,
				 config_sections[id], near);
	if (far)
		return error_set(error, "unknown key %s; did you mean %s, in [%s]?", key.text, far,
				 config_sections[find_option(SECTION_COUNT, far)->section]);
	return error_set(error, "unknown key %s; see ibsmd.conf(5)", key.text);
}

static bool apply(struct loader *loader, const struct config_option *option, void *object,
		  const char *text, struct error *error)
{
	struct setting setting = { option, loader, text, (char *)object + option->offset };

	if (option->set(&setting, error))
		return true;
	if (option->flags & OPTION_SECRET)
		return error_prefix(error, "%s ", option->key);
	return error_prefix(error, "%s%s%.*s%s ", option->key,
			    option->flags & OPTION_LIST ? ": " : " = ", SHOWN, text,
			    strlen(text) > SHOWN ? "..." : "");
}

static void apply_defaults(struct loader *loader, enum section_id id, void *object)
{
	for (size_t i = 0; i < config_option_count; i++) {
		const struct config_option *option = &config_options[i];
		struct error error;

		if (option->section != id)
			continue;
		loader->set_on[i] = NONE;
		if (option->initial && !apply(loader, option, object, option->initial, &error))
			assert(!"every default is valid");
	}
}

static bool check_repetition(struct loader *loader, const struct config_option *option,
			     const struct entry *entry, struct error *error)
{
	unsigned *set_on = &loader->set_on[option - config_options];

	if (entry->continues)
		return option->flags & OPTION_LIST ||
		       error_set(error, "expected key = value; %s, above, takes only one line",
				 option->key);
	if (*set_on != NONE && !(option->flags & OPTION_REPEATS))
		return error_set(error, "%s is set already, on line %u", option->key, *set_on);
	*set_on = entry->line;
	return true;
}

static bool bears_on_fabric(const struct config_option *option)
{
	enum section_id id = option->section;

	if (id == SECTION_MANAGER || id == SECTION_SMP || id == SECTION_HEALTH ||
	    id == SECTION_HTTP || id == SECTION_API)
		return false;
	return !(option->flags & OPTION_OWN);
}

/* It is a sum, so the order of lines plays no part. Nor does a default that is spelt out. */
static void add_to_digest(struct loader *loader, const struct config_option *option,
			  const char *item)
{
	uint64_t place = option->flags & OPTION_REPEATS ? 0 : loader->items++;
	uint64_t seed = hash_name(hash_mix(loader->section_digest + place), option->key);

	if (bears_on_fabric(option) && !(option->initial && !strcmp(option->initial, item)))
		loader->config->settings_digest += hash_name(hash_mix(seed), item);
}

static bool read_entry(struct loader *loader, enum section_id id, void *object,
		       const struct entry *entry, bool is_continued, struct error *error)
{
	const struct config_option *option = find_option(id, entry->key);

	loader->line = entry->line;
	if (!option)
		return unknown_key(id, entry->key, error);
	if (!check_repetition(loader, option, entry, error))
		return false;

	bool is_list = option->flags & OPTION_LIST;
	char *cursor = entry->value, *item = is_list ? list_next_item(&cursor) : entry->value;

	if (!(item && *item) && !is_continued && !(option->flags & OPTION_MAY_BE_EMPTY))
		return error_set(error, "%s needs a value", option->key);
	if (!entry->continues)
		loader->items = 0;
	for (; item; item = is_list ? list_next_item(&cursor) : NULL) {
		add_to_digest(loader, option, item);
		if (!apply(loader, option, object, item, error))
			return false;
	}
	return true;
}

static bool read_entries(struct loader *loader, enum section_id id, const struct section *section,
			 void *object, struct error *error)
{
	for (uint32_t i = 0; i < section->entries.count; i++) {
		const struct entry *entry = &section->entries.at[i];
		bool is_continued = i + 1 < section->entries.count && entry[1].continues;

		if (!read_entry(loader, id, object, entry, is_continued, error))
			return false;
	}
	loader->line = section->line;
	return true;
}

bool loader_fill(struct loader *loader, enum section_id id, const struct section *section,
		 void *object, struct error *error)
{
	apply_defaults(loader, id, object);
	if (!read_entries(loader, id, section, object, error))
		return false;
	for (size_t i = 0; i < config_option_count; i++)
		if (config_options[i].section == id && config_options[i].flags & OPTION_REQUIRED &&
		    loader->set_on[i] == NONE)
			return error_set(error, "[%s %s] needs a line that sets %s", section->kind,
					 section->name, config_options[i].key);
	return true;
}

static enum section_id find_section(const char *kind)
{
	enum section_id id = 0;

	while (id < SECTION_COUNT && strcmp(config_sections[id], kind) != 0)
		id++;
	return id;
}

static bool check_header(const struct section *section, struct error *error)
{
	enum section_id id = find_section(section->kind);

	if (!*section->kind && section->entries.count && section->entries.at->line == section->line)
		return unknown_key(SECTION_COUNT, section->entries.at->key, error) ||
		       error_prefix(error, "a setting before any [section]: ");
	if (id == SECTION_COUNT) {
		struct label kind = text_label("%.*s", SHOWN, section->kind);
		const char *near = text_suggest(kind.text, config_sections, SECTION_COUNT);

		if (near)
			return error_set(error, "unknown section [%s]; did you mean [%s]?",
					 kind.text, near);
		return error_set(error, "unknown section [%s]; see ibsmd.conf(5)", kind.text);
	}
	if (id == SECTION_QOS)
		return true;
	if (id < SECTION_GROUP)
		return !*section->name || error_set(error, "[%s] takes no name", section->kind);
	if (!*section->name)
		return error_set(error, "[%s] needs a name, as in [%s storage]", section->kind,
				 section->kind);
	return value_check_name(section->name, error) ||
	       error_prefix(error, "%.*s ", SHOWN, section->name);
}

static bool read_sections(struct loader *loader, enum section_id id,
			  const struct document *document, struct error *error)
{
	if (!readers[id])
		apply_defaults(loader, id, loader->config);
	vec_foreach(section, &document->sections) {
		if (strcmp(section->kind, config_sections[id]) != 0)
			continue;
		loader->line = section->line;
		if (*section->name) {
			loader->section_digest =
				hash_mix(loader->section_digest + section_key(id, section->name));
			loader->config->settings_digest += loader->section_digest;
		}
		if (readers[id] ? !readers[id](loader, section, error)
				: !read_entries(loader, id, section, loader->config, error))
			return false;
	}
	return true;
}

static bool read_document(struct loader *loader, const struct document *document,
			  struct error *error)
{
	vec_foreach(section, &document->sections) {
		loader->line = section->line;
		if (!check_header(section, error))
			return false;
	}
	for (enum section_id id = 0; id < SECTION_COUNT; id++)
		if (!read_sections(loader, id, document, error))
			return false;
	loader->config->partitions->may_enforce = loader->config->enforce_partitions;
	partitions_index(loader->config->partitions);
	return security_check(loader, error) && api_check(loader, error);
}

static void loader_free(struct loader *loader)
{
	vec_foreach(group, &loader->groups)
		vec_free(&group->ports);
	vec_free(&loader->groups);
	map_free(&loader->names);
	map_free(&loader->partition_by_pkey);
	map_free(&loader->pin_by_guid);
	map_free(&loader->pin_by_lid);
	map_free(&loader->group_by_mgid);
}

/*
 * Each line ends in a tab and a hash of its value, so that a change to a hidden one shows. Call
 * this before read_document(), which cuts the values up.
 */
static void list_settings(const struct document *document, struct buffer *listing)
{
	vec_foreach(section, &document->sections) {
		vec_foreach(entry, &section->entries) {
			const struct config_option *option = find_option(SECTION_COUNT, entry->key);
			size_t start = listing->length;
			bool is_secret = option && option->flags & OPTION_SECRET;

			buffer_printf(listing, "[%s%s%s] %s = %s", section->kind,
				      *section->name ? " " : "", section->name, entry->key,
				      is_secret ? "(hidden)" : entry->value);
			text_sanitize(listing->data + start, listing->data + start,
				      listing->length - start);
			buffer_printf(listing, "\t%" PRIx64 "\n",
				      hash_bytes(entry->value, strlen(entry->value)));
		}
	}
}

static void list_secret_files(const struct config *config, struct buffer *listing)
{
	for (uint32_t i = 0; i < config->m_keys.count; i++)
		buffer_printf(listing, "entry %u of m_key_file\t%" PRIx64 "\n", i + 1,
			      hash_bytes(config->m_keys.at[i].secret, SECRET_SIZE));
	vec_foreach(user, &config->api_users)
		buffer_printf(listing, "the API user %s\t%" PRIx64 "\n", user->name,
			      hash_bytes(user->digest, sizeof(user->digest)));
}

static struct config *build(const struct document *document, const char *path, struct error *error)
{
	struct loader loader = { .config = xcalloc(1, sizeof(*loader.config)), .path = path };

	loader.config->m_key_protection = NONE;
	loader.config->sm_key = USUAL_SM_KEY;
	loader.config->qos = qos_policy_create();
	loader.config->partitions = partitions_create();

	struct buffer listing = { 0 };

	buffer_puts(&listing, "");
	list_settings(document, &listing);

	bool good = read_document(&loader, document, error);

	list_secret_files(loader.config, &listing);
	loader.config->listing = listing.data;
	loader_free(&loader);
	if (good)
		return loader.config;
	if (loader.line)
		error_prefix(error, "%s:%u: ", path, loader.line);
	else
		error_prefix(error, "command line: ");
	config_free(loader.config);
	return NULL;
}

static struct config *parse(const char *text, const struct config_source *source,
			    struct error *error)
{
	struct document document = { 0 };
	struct config *config = NULL;

	if (document_parse(&document, text, source->path, error)) {
		for (size_t i = 0; i < source->override_count; i++)
			document_override(&document, source->overrides[i].section,
					  source->overrides[i].key, source->overrides[i].value);
		config = build(&document, source->path, error);
	}
	document_free(&document);
	if (!config)
		text_sanitize(error->text, error->text, sizeof(error->text) - 1);
	return config;
}

struct config *config_parse(const char *text, const char *name, struct error *error)
{
	return parse(text, &(struct config_source){ .path = name }, error);
}

struct config *config_load(const struct config_source *source, struct error *error)
{
	struct buffer text = { 0 };
	bool found = file_read_text(source->path, MAX_CONFIG_SIZE, &text, error);

	if (!found && !(errno == ENOENT && source->optional))
		return NULL;

	struct config *config = parse(buffer_text(&text), source, error);

	if (config)
		config->from_file = found;
	buffer_free(&text);
	return config;
}
