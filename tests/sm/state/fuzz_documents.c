/* Every stored file, bare and in a sound frame, and the words of a run-time edit. */
#include <errno.h>

#include "sm/state/additions.h"
#include "sm/state/assemble.h"
#include "sm/state/documents.h"
#include "sm/state/edit.h"
#include "sm/state/frame.h"
#include "sm/state/merge.h"
#include "tests/support/fuzz.h"

const unsigned fuzz_runs = 2000;

/* The one file that there is. */
static const char *stored_name;
static struct buffer stored;

bool fuzz_seed(unsigned number, struct buffer *input)
{
	static const char *const seeds[] = {
		"partition job 0x0007 4096 100G yes no\nfull 0x0000000000000011\nboth adapters\n",
		"additions default 0x7fff\nlimited 0x0000000000000100/7\nadditions gone 0x0010\n",
		"0x100/1-16",
		"0x11 4 1\n0x12 49150 1\n",
		"fixed 0x1234 0x0 0x0 0x0\nsecret 0x1 0x2 0x3 0x4\n",
		"17\t0x24\t3\tleaf1\t0x30\t2\tspine0\n18\t0x30\t0\tspine0\t0x0\t0\t\n",
		"seen 00000000000000a1 3\nseen 00000000000000a2 1\n"
		"-! 00000000000000a1 3 20 member job 0x0007 0x0000000000000012 full\n"
		"+ 00000000000000a1 2 11 member job 0x0007 adapters both\n"
		"+ 00000000000000a1 1 10 partition job 0x0007 4096 100G yes no\n"
		"+ 00000000000000a2 1 12 partition job 0x0007 4096 100G yes no\n",
		"seen 00000000000000a1 2\n+ 00000000000000a1 1 5 0x11 4 1\n- 00000000000000a1 2 6 "
		"7\n",
		"ibsm isolation 1\nyes\nchecksum 8862faa8b6f07d3e\n",
	};

	if (number < ARRAY_SIZE(seeds))
		buffer_puts(input, seeds[number]);
	return number < ARRAY_SIZE(seeds);
}

static int load(UNUSED struct env *env, const char *name, struct buffer *content)
{
	if (strcmp(name, stored_name) != 0)
		return ENOENT;
	buffer_add(content, buffer_text(&stored), stored.length);
	return 0;
}

static usec_t date(UNUSED struct env *env)
{
	return SECOND;
}

static void fill(UNUSED struct env *env, void *bytes, size_t count)
{
	memset(bytes, 0x5a, count);
}

static const struct env_ops ops = { .date = date, .random = fill, .load = load };
static struct env env = { .ops = &ops };

static struct state *open_with(const struct state_document *document, unsigned version,
			       const struct buffer *body)
{
	struct error error;

	stored_name = document->name;
	buffer_truncate(&stored, 0);
	frame_wrap(document->name, version, body, &stored);
	return state_open(&env, state_documents, &error);
}

/* Whatever is stored must come back whole. */
static void store_and_reopen(const struct state_document *document, const struct contents *contents)
{
	struct buffer body = { 0 }, again = { 0 };

	contents_format(document, contents, &body);

	struct state *state = open_with(document, document->version, &body);

	assert(state && !state_damage(state, document));
	if (contents->ledger)
		ledger_format(state_ledger(state, document), NULL, &again);
	else
		document->format(state_value(state, document), &again);
	assert(!strcmp(buffer_text(&body), buffer_text(&again)));
	state_close(state);
	buffer_free(&body);
	buffer_free(&again);
}

static void edit_partitions(const struct state *state, const char *word)
{
	struct partition_edit edit = { PARTITION_ADD, "new", .members = &word, .member_count = 1 };
	struct error error;
	struct config *config = config_parse("", "ibsmd.conf", &error);
	struct edit_outcome edited;

	if (assemble_config(state, config, NULL, &error) &&
	    config_edit_partitions(config, &edit, &edited, &error)) {
		struct contents contents = contents_of_value(
			&additions_document, additions_extract(edited.config->partitions, NONE),
			&(struct author){ .last.origin = 1 });
		struct ledger *merged =
			ledger_merge(state_ledger(state, &additions_document), contents.ledger,
				     true, &(struct author){ .last.origin = 2 });

		store_and_reopen(&additions_document, &contents);
		contents_free(&additions_document, &contents);
		ledger_free(merged);
		edit_outcome_free(&edited);
	}
	config_free(config);
}

static void open_as(const struct state_document *document, unsigned version,
		    const struct buffer *input)
{
	struct state *state = open_with(document, version, input);
	struct contents contents = { state_value(state, document),
				     (struct ledger *)state_ledger(state, document) };

	if (!state_damage(state, document))
		store_and_reopen(document, &contents);
	if (document == &additions_document)
		edit_partitions(state, buffer_text(input));
	state_close(state);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct buffer input = { 0 }, body = { 0 };
	struct error error;

	buffer_add(&input, data, size);
	frame_unwrap("isolation", &(unsigned){ 1 }, &input, &(size_t){ 0 }, &body, &error);
	frame_unwrap_supplement(&input, &(size_t){ 0 }, &body);
	for (const struct state_document *const *each = state_documents; *each; each++)
		for (unsigned version = 1; version <= (*each)->version; version++)
			open_as(*each, version, &input);
	buffer_free(&input);
	buffer_free(&body);
	return 0;
}
