/* Runs a scenario file: managers in the lab, faults, and what must come of them. */
#include "tests/sm/scenario.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <unistd.h>

#include "fabric/topology.h"
#include "lab/command.h"
#include "util/bytes.h"
#include "util/file.h"

enum {
	MAX_WORDS = 32,
	MAX_SCENARIO_SIZE = 1 << 20,
};

bool scenario_word(struct scenario *scenario, char **word)
{
	*word = *scenario->words;
	if (!*word) {
		error_set(&scenario->error, "the line ends too soon");
		return false;
	}
	scenario->words++;
	return true;
}

bool scenario_port(struct scenario *scenario, uint32_t *port)
{
	char *name;

	return scenario_word(scenario, &name) &&
	       ((*port = lab_find_port(scenario->bed->lab, name)) != NONE ||
		error_set(&scenario->error, "there is no port %s", name));
}

bool scenario_manager(struct scenario *scenario, struct testbed_manager **manager)
{
	uint32_t port;

	if (!scenario_port(scenario, &port))
		return false;
	*manager = manager_at(scenario->bed, port);
	return true;
}

bool scenario_running(struct scenario *scenario, struct testbed_manager **manager)
{
	return scenario_manager(scenario, manager) &&
	       ((*manager)->sm || error_set(&scenario->error, "no manager is running there"));
}

static bool take_duration(struct scenario *scenario, usec_t *time)
{
	char *word;

	return scenario_word(scenario, &word) &&
	       (text_parse_duration(word, time) ||
		error_set(&scenario->error, "%s is not a duration", word));
}

static bool take_if(struct scenario *scenario, const char *word)
{
	bool found = *scenario->words && !strcmp(*scenario->words, word);

	scenario->words += found;
	return found;
}

/* Copies a value, with each @NODE made into that node's port GUID. */
static void add_value(struct scenario *scenario, const char *value, struct buffer *text)
{
	for (const char *at; (at = strchr(value, '@'));) {
		int length = strcspn(at + 1, ",/ ");
		uint32_t port =
			testbed_port(scenario->bed, text_label("%.*s", length, at + 1).text);

		buffer_printf(text, "%.*s0x%016" PRIx64, (int)(at - value), value,
			      scenario->bed->lab->fabric.ports.at[port].guid);
		value = at + 1 + length;
	}
	buffer_printf(text, "%s\n", value);
}

/* A number is a fixed key. Any other word stands for a secret. */
static void add_m_keys(struct config *config, char *list)
{
	for (char *word; (word = text_next_word(&list, ","));) {
		struct m_key_source *source = vec_add(&config->m_keys);
		uint64_t key = hash_bytes(word, strlen(word));

		source->fixed = text_parse_number(word, &key);
		put_be64(source->secret, key);
	}
}

/* The rest of the line: words such as subnet.lmc=2, and m_keys=new,old. */
static struct config *take_config(struct scenario *scenario)
{
	struct buffer text = { 0 };
	const char *section = "";
	char *m_keys = NULL;

	for (char *word; (word = *scenario->words); scenario->words++) {
		if (!strncmp(word, "m_keys=", strlen("m_keys="))) {
			m_keys = strchr(word, '=') + 1;
			continue;
		}

		const char *this_section = strsep(&word, ".");

		if (strcmp(section, this_section) != 0)
			buffer_printf(&text, "[%s]\n", section = this_section);
		add_value(scenario, word ? word : "", &text);
	}

	struct config *config = config_parse(buffer_text(&text), "ibsmd.conf", &scenario->error);

	if (config && m_keys)
		add_m_keys(config, m_keys);
	buffer_free(&text);
	return config;
}

static bool do_start(struct scenario *scenario)
{
	struct testbed_manager *manager;
	struct config *config;

	if (!scenario_manager(scenario, &manager) || !(config = take_config(scenario)))
		return false;
	manager_start(manager, config);
	return true;
}

static bool do_reload(struct scenario *scenario)
{
	struct testbed_manager *manager;
	struct config *config;

	if (!scenario_running(scenario, &manager) || !(config = take_config(scenario)))
		return false;
	sm_reload(manager->sm, config);
	return true;
}

static bool on_manager(struct scenario *scenario, void (*act)(struct testbed_manager *manager))
{
	struct testbed_manager *manager;

	if (!scenario_running(scenario, &manager))
		return false;
	act(manager);
	return true;
}

static void manager_sweep(struct testbed_manager *manager)
{
	sm_sweep(manager->sm);
}

static bool do_kill(struct scenario *scenario)
{
	return on_manager(scenario, manager_kill);
}

static bool do_stop(struct scenario *scenario)
{
	return on_manager(scenario, manager_stop);
}

static bool do_sweep(struct scenario *scenario)
{
	return on_manager(scenario, manager_sweep);
}

static bool do_pause(struct scenario *scenario)
{
	struct testbed_manager *manager;
	usec_t time;

	if (!scenario_running(scenario, &manager) || !take_duration(scenario, &time))
		return false;
	lab_host_pause(manager->host, time);
	return true;
}

static bool do_job_time(struct scenario *scenario)
{
	struct testbed_manager *manager;

	return scenario_manager(scenario, &manager) &&
	       take_duration(scenario, &manager->host->job_time);
}

static bool do_handover(struct scenario *scenario)
{
	struct testbed_manager *manager;
	uint32_t successor = NONE;

	if (!scenario_running(scenario, &manager) ||
	    (*scenario->words && !scenario_port(scenario, &successor)))
		return false;
	return sm_handover(manager->sm,
			   successor == NONE ? 0 : lab_port_guid(scenario->bed->lab, successor),
			   &scenario->error);
}

static bool do_disk(struct scenario *scenario)
{
	struct testbed_manager *manager;

	if (!scenario_manager(scenario, &manager))
		return false;
	if (take_if(scenario, "full")) {
		manager->host->disk_error = ENOSPC;
	} else if (take_if(scenario, "good")) {
		manager->host->disk_error = 0;
	} else if (take_if(scenario, "wipe")) {
		lab_host_wipe_disk(manager->host);
	} else if (take_if(scenario, "enrol")) {
		manager_enrol(manager);
	} else if (take_if(scenario, "damage")) {
		vec_foreach(file, &manager->host->disk)
			file->content.data[file->content.length / 2] ^= 1;
	} else if (take_if(scenario, "truncate")) {
		vec_foreach(file, &manager->host->disk)
			buffer_truncate(&file->content, file->content.length / 2);
	}
	return true;
}

static bool do_run(struct scenario *scenario)
{
	usec_t time;

	if (!take_duration(scenario, &time))
		return false;
	lab_run(scenario->bed->lab, time);
	return true;
}

static bool do_settle(struct scenario *scenario)
{
	usec_t patience = MINUTE;

	return (!*scenario->words || take_duration(scenario, &patience)) &&
	       testbed_try_settle(scenario->bed, patience, &scenario->error);
}

static bool do_allow(struct scenario *scenario)
{
	scenario->bed->allow = take_if(scenario, "held-links") ? LAB_ALLOW_HELD_LINKS : 0;
	if (take_if(scenario, "credit-loops"))
		scenario->bed->allow |= LAB_ALLOW_CREDIT_LOOPS;
	if (take_if(scenario, "unkeyed-hosts"))
		scenario->bed->allow |= LAB_ALLOW_UNKEYED_HOSTS;
	take_if(scenario, "nothing");
	scenario->bed->lab->allow_credit_loops = scenario->bed->allow & LAB_ALLOW_CREDIT_LOOPS;
	return true;
}

static bool is_excused(struct lab_watcher *watcher, const struct lab_violation *violation)
{
	struct scenario *scenario = container_of(watcher, struct scenario, watcher);
	uint32_t node = scenario->bed->lab->fabric.ports.at[violation->port].node;

	/* A forwarding loop is a credit loop too. */
	if (violation->kind != scenario->excused_kind &&
	    (violation->kind != LAB_CREDIT_LOOP || scenario->excused_kind != LAB_FORWARDING_LOOP))
		return false;
	vec_foreach(excused, &scenario->excused_nodes)
		if (*excused == node)
			return true;
	return false;
}

static void overlook_mad(UNUSED struct lab_watcher *watcher, UNUSED uint32_t from,
			 UNUSED uint32_t to, UNUSED const uint8_t *mad)
{
}

static bool take_violation_kind(struct scenario *scenario, enum lab_violation_kind *kind)
{
	for (*kind = 0; *kind < LAB_VIOLATION_KINDS; ++*kind)
		if (take_if(scenario, lab_violation_name(*kind)))
			return true;
	return error_set(&scenario->error, "excuse needs a kind of violation");
}

static bool do_excuse(struct scenario *scenario)
{
	struct lab *lab = scenario->bed->lab;
	uint32_t port;

	lab_violations(lab); /* what has happened so far is judged by the old terms */
	vec_free(&scenario->excused_nodes);
	scenario->watcher = (struct lab_watcher){ .sent = overlook_mad, .excuses = is_excused };
	lab->watcher = &scenario->watcher;
	if (take_if(scenario, "nothing"))
		return true;
	if (!take_violation_kind(scenario, &scenario->excused_kind))
		return false;
	do {
		if (!scenario_port(scenario, &port))
			return false;
		vec_push(&scenario->excused_nodes, lab->fabric.ports.at[port].node);
	} while (*scenario->words);
	return true;
}

static bool do_agents(struct scenario *scenario)
{
	struct lab_options *options = &scenario->bed->lab->options;
	uint64_t depth;
	char *word;

	if (!take_duration(scenario, &options->smp_time) || !scenario_word(scenario, &word))
		return false;
	if (!text_parse_number(word, &depth))
		return error_set(&scenario->error, "%s is not a queue depth", word);
	options->vl15_queue = depth;
	return true;
}

static bool finish_fabric(struct scenario *scenario)
{
	if (scenario->bed && lab_violations(scenario->bed->lab))
		return error_set(&scenario->error, "the lab has recorded a violation");
	if (scenario->bed)
		testbed_destroy(scenario->bed);
	scenario->bed = NULL;
	return true;
}

static bool do_fabric(struct scenario *scenario)
{
	const char *seed = getenv("IBSM_TEST_SEED");
	char *source;

	if (!finish_fabric(scenario) || !scenario_word(scenario, &source))
		return false;

	char *folder = xstrdup(scenario->path);
	char *path = *source == '/' || topology_is_shape(source)
			     ? xstrdup(source)
			     : xasprintf("%s/%s", dirname(folder), source);

	scenario->bed = testbed_create(path, seed ? strtoull(seed, NULL, 10) : 1);
	scenario->bed->with_sa = true;
	free(path);
	free(folder);
	return scenario_mark(scenario);
}

static bool do_lab_command(struct scenario *scenario)
{
	struct buffer out = { 0 };
	bool good = lab_command(scenario->bed->lab, scenario->words, &out, &scenario->error);

	fputs(buffer_text(&out), stdout);
	buffer_free(&out);
	return good;
}

static bool obey(struct scenario *scenario)
{
	static const struct {
		const char *name;
		bool (*run)(struct scenario *scenario);
	} verbs[] = {
		{ "agents", do_agents },     { "start", do_start },
		{ "reload", do_reload },     { "kill", do_kill },
		{ "stop", do_stop },	     { "sweep", do_sweep },
		{ "pause", do_pause },	     { "job-time", do_job_time },
		{ "handover", do_handover }, { "disk", do_disk },
		{ "run", do_run },	     { "settle", do_settle },
		{ "allow", do_allow },	     { "excuse", do_excuse },
		{ "mark", scenario_mark },   { "expect", scenario_expect },
	};

	if (take_if(scenario, "fabric"))
		return do_fabric(scenario);
	if (!scenario->bed)
		return error_set(&scenario->error, "a scenario starts with \"fabric\"");
	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++)
		if (take_if(scenario, verbs[i].name))
			return verbs[i].run(scenario) &&
			       (!*scenario->words ||
				error_set(&scenario->error, "%s is not expected",
					  *scenario->words));
	return do_lab_command(scenario);
}

/* Words are parted by blanks, unless they are in double quotes. A # starts a comment. */
static void split(char *line, char *words[MAX_WORDS + 1])
{
	unsigned count = 0;

	while (line && *(line += strspn(line, " \t")) && *line != '#' && count < MAX_WORDS) {
		bool quoted = *line == '"';

		line += quoted;
		words[count++] = strsep(&line, quoted ? "\"" : " \t");
	}
	words[count] = NULL;
}

/* '*number' is the line to run, counted from 1. "repeat" and "end" do not nest. */
static bool run_lines(struct scenario *scenario, char **lines, uint32_t count, uint32_t *number)
{
	uint64_t rounds = 0;
	uint32_t loop = 0;
	bool good = true;

	for (*number = 0; good && *number < count;) {
		char *line = xstrdup(lines[(*number)++]), *words[MAX_WORDS + 1];

		split(line, words);
		scenario->words = words;
		if (take_if(scenario, "repeat")) {
			loop = *number;
			good = (words[1] && text_parse_number(words[1], &rounds) && rounds) ||
			       error_set(&scenario->error, "repeat needs a count");
		} else if (take_if(scenario, "end")) {
			*number = rounds && --rounds ? loop : *number;
		} else if (words[0]) {
			good = obey(scenario);
		}
		scenario->words = NULL;
		free(line);
	}
	return good && finish_fabric(scenario);
}

static bool run_file(const char *path)
{
	struct scenario scenario = { .path = path };
	struct buffer text = { 0 };
	VEC(char *) lines = { 0 };
	uint32_t number = 0;
	bool good = file_read_text(path, MAX_SCENARIO_SIZE, &text, &scenario.error);

	for (char *cursor = text.data, *line; (line = text_next_line(&cursor));)
		vec_push(&lines, line);
	good = good && run_lines(&scenario, lines.at, lines.count, &number);
	if (!good && scenario.bed) {
		testbed_explain(scenario.bed);
		lab_forget_violations(scenario.bed->lab);
		testbed_destroy(scenario.bed);
	}
	if (!good)
		fprintf(stderr, "%s:%u: %s\n", path, number, scenario.error.text);
	vec_free(&scenario.excused_nodes);
	free(scenario.lids);
	free(scenario.routes);
	vec_free(&lines);
	buffer_free(&text);
	return good;
}

int main(int argc, char **argv)
{
	bool good = argc > 1;

	for (int i = 1; i < argc; i++)
		good &= run_file(argv[i]);
	return good ? EXIT_SUCCESS : EXIT_FAILURE;
}
