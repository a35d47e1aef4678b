/* The command: it finds OpenSM's files, runs a converter on each, and prints the result. */
#include "ctl/import.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#include "config/config.h"
#include "ctl/import/importer.h"
#include "util/file.h"
#include "util/json.h"

#define USAGE                                                                            \
	"usage: ibsmctl import-opensm [--qos] [--partitions FILE] [--qos-policy FILE]\n" \
	"                             [--prefix-routes FILE] [--guid2lid FILE]\n"        \
	"                             [--m-key-file FILE] OPENSM_CONF\n"

enum {
	MAX_FILE_SIZE = 16 << 20,
};

enum companion {
	PARTITIONS,
	QOS_POLICY,
	ROOTS,
	PREFIX_ROUTES,
	GUID2LID,
	COMPANION_COUNT
};

static const struct {
	const char *setting; /* that names the file in opensm.conf */
	const char *usual_name;
	converter_fn *convert;
	const char *if_missing; /* NULL if that needs no note */
} companions[COMPANION_COUNT] = {
	[PARTITIONS] = { "partition_config_file", "partitions.conf", convert_partitions,
			 "every port is a full member of the default partition; if OpenSM has "
			 "partitions, use --partitions" },
	[QOS_POLICY] = { "qos_policy_file", "qos-policy.conf", convert_qos_policy,
			 "there are no traffic classes; if OpenSM has a policy, use --qos-policy" },
	[ROOTS] = { "root_guid_file", NULL, convert_roots, "ibsmd will find the roots itself" },
	[PREFIX_ROUTES] = { "prefix_routes_file", "prefix-routes.conf", convert_prefix_routes,
			    "there are no paths to other subnets; if OpenSM has prefix routes, use "
			    "--prefix-routes" },
	[GUID2LID] = { "", "guid2lid", convert_guid2lid, NULL },
};

struct import_request {
	const char *settings; /* NULL if the argument is one of the other files */
	char *paths[COMPANION_COUNT];
	const char *argument;
	struct buffer argument_text; /* it may be a pipe, which can be read only once */
	const char *m_key_file;
	bool json;
};

/* Takes the path over. A file that is there but cannot be read is found, and fails later. */
static char *if_present(char *path)
{
	if (!access(path, F_OK) || (errno != ENOENT && errno != ENOTDIR))
		return path;
	free(path);
	return NULL;
}

static char *in_usual_place(const char *settings, enum companion which)
{
	const char *name = companions[which].usual_name, *cache = getenv("OSM_CACHE_DIR");
	char *path = if_present(config_path_beside(settings, name));

	if (!path && which == GUID2LID)
		return if_present(
			xasprintf("%s/%s", cache && *cache ? cache : "/var/cache/opensm", name));
	for (const char *const *folder = opensm_folders; !path && *folder; folder++)
		path = if_present(xasprintf("%s/%s", *folder, name));
	return path;
}

/* A file that is named but absent may have been copied here with opensm.conf. */
static char *find_named(const char *settings, const char *name)
{
	char *path = if_present(config_path_beside(settings, name));

	return path ? path : if_present(config_path_beside(settings, basename(name)));
}

static bool is_at_default(const struct opensm_setting *setting)
{
	return opensm_same_value(setting->value, opensm_default(setting->key, false));
}

/* Whether OpenSM leaves its policy unread. 'path' is the one that was found, or NULL. */
static bool skips_policy(struct importer *importer, const char *path)
{
	const struct opensm_setting *line = importer_last_line(importer, "qos_policy_file");
	bool is_null = line && !*line->value;

	if (importer->qos && !is_null)
		return false;
	if (line)
		importer->line = line->line;
	if (path && is_null)
		importer_note(importer,
			      "%s is not carried over: qos_policy_file is (null); if OpenSM runs "
			      "with -Y, import with --qos-policy",
			      path);
	else if (path || (line && !is_null && !is_at_default(line)))
		importer_note(importer,
			      "qos_policy_file %s is not carried over: OpenSM ignores it without "
			      "\"qos TRUE\"; if it runs with -Q, import with --qos",
			      path ? path : line->value);
	return true;
}

static bool engine_takes_roots(const struct importer *importer)
{
	const struct opensm_setting *engine = importer_setting(importer, "routing_engine");

	if (!engine)
		return importer->is_nvidia;
	return strstr(engine->value, "updn") || strstr(engine->value, "ftree") ||
	       strstr(engine->value, "dfp2");
}

/* Says so if the file that was found is not one that OpenSM goes by. */
static void note_if_unheeded(struct importer *importer, const char *settings, enum companion which,
			     const char *path)
{
	const struct opensm_setting *named = importer_setting(importer, companions[which].setting);
	char *exact = named ? config_path_beside(settings, named->value) : NULL;

	if (exact && strcmp(exact, path) != 0)
		importer_note(importer, "%s: found no %s, so %s is used", named->key, named->value,
			      path);
	if (which == ROOTS && !engine_takes_roots(importer))
		importer_note(importer, "OpenSM ignores root_guid_file with this routing_engine; "
					"ibsmd will follow it");
	if (which == PREFIX_ROUTES && !named && importer_last_line(importer, "prefix_routes_file"))
		importer_note(
			importer,
			"OpenSM ignores %s, as prefix_routes_file is (null); ibsmd will follow it",
			path);
	if (which == GUID2LID && importer_is_true(importer, "reassign_lids"))
		importer_note(importer,
			      "OpenSM ignores %s with \"reassign_lids TRUE\"; ibsmd will follow it",
			      path);
	free(exact);
}

static char *locate(struct importer *importer, const char *settings, enum companion which)
{
	const struct opensm_setting *named = importer_setting(importer, companions[which].setting);
	const char *name = named ? named->value : companions[which].usual_name;

	if (!name)
		return NULL;

	char *path = named ? find_named(settings, name) : in_usual_place(settings, which);

	importer->line = named ? named->line : 0;
	if (which == QOS_POLICY && skips_policy(importer, path)) {
		free(path);
		return NULL;
	}
	/* Every opensm.conf names a file of prefix routes, and few sites have one. */
	if (!path && which == PREFIX_ROUTES && (!named || is_at_default(named)))
		return NULL;
	if (path)
		note_if_unheeded(importer, settings, which, path);
	else if (companions[which].if_missing)
		importer_note(importer, "%s: found no %s, so %s", companions[which].setting, name,
			      companions[which].if_missing);
	return path;
}

static bool convert_file(struct importer *importer, const struct import_request *request,
			 const char *path, converter_fn *convert, struct error *error)
{
	struct buffer text = { 0 };

	if (!strcmp(path, request->argument))
		buffer_puts(&text, request->argument_text.data);
	else if (!file_read_as_saved(path, MAX_FILE_SIZE, &text, error))
		return false;
	importer_begin(importer, path);

	bool good = convert(importer, text.data, error) ||
		    error_prefix(error, "%s:%u: ", path, importer->line);

	buffer_free(&text);
	return good;
}

/* Which file the text is, going by its first line. COMPANION_COUNT stands for opensm.conf. */
static enum companion recognise(char *text)
{
	struct importer scratch = { .path = "" };
	char *line = importer_next_line(&scratch, &text);
	bool has_semicolon = false; /* on any later line */

	for (const char *later; (later = importer_next_line(&scratch, &text));)
		has_semicolon |= strchr(later, ';') != NULL;
	importer_free(&scratch);
	if (!line)
		return COMPANION_COUNT;
	if (!strncasecmp(line, "qos-", 4) || !strncasecmp(line, "port-group", 10))
		return strpbrk(line, "=:") ? PARTITIONS : QOS_POLICY;

	char *rest = line + strcspn(line, " \t=:,");
	bool has_list = strchr(line, ':'), has_pkey = rest[strspn(rest, " \t")] == '=';

	if (strchr(line, ';') || (has_pkey && (has_list || strchr(line, ','))))
		return PARTITIONS;
	*rest = '\0';
	if (!strncasecmp(line, "qos_", 4) || opensm_default(line, true))
		return COMPANION_COUNT;
	return has_list || (has_pkey && has_semicolon) ? PARTITIONS : COMPANION_COUNT;
}

static bool take_argument(struct import_request *request, const char *path, struct error *error)
{
	request->argument = path;
	if (!file_read_as_saved(path, MAX_FILE_SIZE, &request->argument_text, error))
		return false;

	char *copy = xstrdup(request->argument_text.data);
	enum companion which = recognise(copy);

	free(copy);
	if (which == COMPANION_COUNT)
		request->settings = path;
	else if (request->paths[which])
		return error_set(error, "%s: this is a %s, and an option names another", path,
				 companions[which].usual_name);
	else
		request->paths[which] = xstrdup(path);
	return true;
}

/* Returns 0 or an errno. A file that holds anything else is never overwritten. */
static int write_key(const char *path, uint64_t key)
{
	struct label line = text_label("0x%016" PRIx64 "\n", key);
	struct buffer old = { 0 };
	int failure = file_read(path, MAX_FILE_SIZE, &old);

	if (!failure && strcmp(old.data, line.text) != 0)
		failure = EEXIST;
	buffer_free(&old);
	return failure == ENOENT ? file_replace(path, line.text, strlen(line.text)) : failure;
}

/* ibsmd.conf never holds the M_Key. */
static bool convert_m_key(struct importer *importer, const char *path, struct error *error)
{
	const struct opensm_setting *setting = importer_setting(importer, "m_key");
	uint64_t key = 0;

	if (setting && !opensm_number(setting->value, UINT64_MAX, &key, error))
		return error_set(error, "%s:%u: m_key is not a number", importer->path,
				 setting->line);
	if (!key)
		return true;
	importer->line = setting->line;
	if (!path) {
		importer_note(importer,
			      "m_key is not carried over, and without it ibsmd cannot manage "
			      "the protected ports: import with --m-key-file FILE");
		return true;
	}

	int failure = write_key(path, key);
	char *absolute = failure ? NULL : realpath(path, NULL);

	if (!absolute)
		return error_set(error, "%s: %s", path, strerror(failure ? failure : errno));
	buffer_printf(&importer->sections[SECTION_SECURITY], "\nm_key_file = \"%s\"\n", absolute);
	importer_note(importer, "m_key is now in %s, which ibsmd's user must be able to read",
		      absolute);
	free(absolute);
	return true;
}

/*
 * Every opensm.conf names these files, so they count as set only if they exist or have been moved.
 */
static void note_unused_files(struct importer *importer)
{
	static const char *const keys[] = { "torus_config", "per_module_logging_file" };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		const struct opensm_setting *setting = importer_setting(importer, keys[i]);

		if (!setting)
			continue;

		char *path = if_present(config_path_beside(importer->path, setting->value));

		if (path || !is_at_default(setting))
			importer_note_dropped(importer, setting, NULL);
		free(path);
	}
}

static bool convert_all(struct importer *importer, struct import_request *request,
			struct error *error)
{
	importer->qos |= request->paths[QOS_POLICY] != NULL;
	if (request->settings &&
	    !convert_file(importer, request, request->settings, convert_settings, error))
		return false;
	for (enum companion which = 0; request->settings && which < COMPANION_COUNT; which++)
		if (!request->paths[which])
			request->paths[which] = locate(importer, request->settings, which);
	importer->has_qos_policy = request->paths[QOS_POLICY];
	for (enum companion which = 0; which < COMPANION_COUNT; which++)
		if (request->paths[which] && !convert_file(importer, request, request->paths[which],
							   companions[which].convert, error))
			return false;
	importer->path = request->settings;
	note_unused_files(importer);
	return convert_m_key(importer, request->m_key_file, error);
}

/* Replaces the configuration with an object that holds it and the notes, or else the error. */
static void wrap_in_json(struct buffer *result, struct buffer *notes, const struct error *error)
{
	struct buffer configuration = *result;
	struct json json = { .out = result };

	*result = (struct buffer){ 0 };
	json_open_object(&json, NULL);
	if (error) {
		json_text(&json, "error", error->text);
		json_text(&json, "code", error_code_name(error->code));
	} else {
		json_text(&json, "configuration", configuration.data);
		json_open_array(&json, "notes");
		for (char *rest = notes->data, *line; (line = text_next_line(&rest));)
			json_text(&json, NULL, line);
		json_end(&json);
	}
	json_end(&json);
	buffer_free(&configuration);
	buffer_free(notes);
}

static int run(struct importer *importer, struct import_request *request, const char *argument)
{
	struct buffer result = { 0 };
	struct error error;
	bool good = take_argument(request, argument, &error) &&
		    convert_all(importer, request, &error) &&
		    importer_finish(importer, &result, &error);

	if (request->json)
		wrap_in_json(&result, &importer->notes, good ? NULL : &error);
	if ((good || request->json) && (fputs(result.data, stdout) < 0 || fflush(stdout)))
		good = error_set(&error, "cannot write the configuration: %s", strerror(errno));
	if (good) {
		fputs(buffer_text(&importer->notes), stderr);
	} else {
		text_sanitize(error.text, error.text, sizeof(error.text) - 1);
		fprintf(stderr, "%s\n", error.text);
	}
	buffer_free(&result);
	return good ? EXIT_SUCCESS : EXIT_FAILURE;
}

static enum companion companion_of(int flag)
{
	switch (flag) {
	case 'P':
		return PARTITIONS;
	case 'Y':
		return QOS_POLICY;
	case 'r':
		return PREFIX_ROUTES;
	default:
		return GUID2LID;
	}
}

/* Returns the exit status if there is nothing more to do, or -1. */
static int parse_options(int argc, char **argv, struct importer *importer,
			 struct import_request *request)
{
	static const struct option options[] = {
		{ "partitions", required_argument, NULL, 'P' },
		{ "qos-policy", required_argument, NULL, 'Y' },
		{ "prefix-routes", required_argument, NULL, 'r' },
		{ "guid2lid", required_argument, NULL, 'g' },
		{ "m-key-file", required_argument, NULL, 'k' },
		{ "qos", no_argument, NULL, 'Q' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};

	for (int flag; (flag = getopt_long(argc, argv, "P:Y:Qh", options, NULL)) != -1;) {
		char **path = &request->paths[companion_of(flag)];

		if (flag == 'h' || flag == '?') {
			fputs(USAGE, flag == 'h' ? stdout : stderr);
			return flag == 'h' ? EXIT_SUCCESS : EXIT_USAGE;
		}
		if (flag == 'Q') {
			importer->qos = true;
		} else if (flag == 'k') {
			request->m_key_file = optarg;
		} else {
			free(*path);
			*path = xstrdup(optarg);
		}
	}
	if (optind == argc - 1)
		return -1;
	fputs(USAGE, stderr);
	return EXIT_USAGE;
}

int import_main(int argc, char **argv, bool json)
{
	struct importer importer = { 0 };
	struct import_request request = { .json = json };
	int status = parse_options(argc, argv, &importer, &request);

	if (status < 0)
		status = run(&importer, &request, argv[optind]);
	for (enum companion which = 0; which < COMPANION_COUNT; which++)
		free(request.paths[which]);
	buffer_free(&request.argument_text);
	importer_free(&importer);
	return status;
}
