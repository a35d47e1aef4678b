/* What the scenario runner's verbs and its expectations share. The language is in README.md. */
#pragma once

#include "tests/support/testbed.h"

struct scenario {
	const char *path;
	struct testbed *bed; /* NULL until the first "fabric" */
	char **words;	     /* what is left of the line; NULL ends them */
	struct error error;

	/* What "excuse" has named, and how often that has happened since the last "mark". */
	struct lab_watcher watcher;
	enum lab_violation_kind excused_kind;
	index_vec excused_nodes;

	/* As they were at the last "mark". */
	usec_t marked_at;
	uint16_t *lids;	 /* by port */
	uint8_t *routes; /* by switch, then by LID up to 'top' */
	unsigned top;
};

/* Each uses up one word, or fills the error. */
bool scenario_word(struct scenario *scenario, char **word);
bool scenario_port(struct scenario *scenario, uint32_t *port);
bool scenario_manager(struct scenario *scenario, struct testbed_manager **manager);
bool scenario_running(struct scenario *scenario, struct testbed_manager **manager);

bool scenario_mark(struct scenario *scenario);
bool scenario_expect(struct scenario *scenario);
