/* Cuts qos-policy.conf into blocks and fields. It forgives more than OpenSM does, and says so. */
#include <ctype.h>
#include <strings.h>

#include "ctl/import/policy.h"

enum {
	MAX_BLOCKS = 8192
};

const char *const block_names[BLOCK_KINDS] = {
	"port-group", "qos-level", "qos-match-rule", "qos-ulps", "qos-setup",
};

static void check_case(struct policy *policy, const char *keyword)
{
	for (const char *c = keyword; *c; c++)
		if (isupper((unsigned char)*c))
			importer_note_rejection(policy->importer, "capitals in a keyword");
}

/* The lines that only gather blocks of one kind, such as "port-groups" and "end-port-groups". */
static bool read_wrapper(struct policy *policy, const char *line)
{
	bool is_end = !strncasecmp(line, "end-", 4);
	enum block_kind kind = 0;

	while (kind < ULPS &&
	       strcasecmp(is_end ? line + 4 : line, text_label("%ss", block_names[kind]).text) != 0)
		kind++;
	if (kind == ULPS)
		return false;

	bool follows_group = policy->blocks.count &&
			     policy->blocks.at[policy->blocks.count - 1].kind == PORT_GROUP;

	if (policy->wrapper != (is_end ? kind : BLOCK_KINDS))
		importer_note_rejection(policy->importer, "a part whose start or end is missing");
	if (is_end && kind == PORT_GROUP && !follows_group)
		importer_note_rejection(policy->importer, "an empty port-groups");
	policy->wrapper = is_end ? BLOCK_KINDS : kind;
	return true;
}

static bool read_outside(struct policy *policy, const char *line, struct error *error)
{
	enum block_kind kind = 0;

	check_case(policy, line);
	if (read_wrapper(policy, line))
		return true;
	if (policy->blocks.count == MAX_BLOCKS)
		return error_set(error, "more than %d groups, levels and rules", MAX_BLOCKS);
	while (kind < BLOCK_KINDS && strcasecmp(line, block_names[kind]) != 0)
		kind++;
	if (kind == BLOCK_KINDS)
		return error_set(error, "\"%.40s\" does not begin a part of a QoS policy", line);
	if (policy->wrapper != (kind < ULPS ? kind : BLOCK_KINDS))
		importer_note_rejection(policy->importer, "a part whose start or end is missing");
	policy->open = vec_add(&policy->blocks);
	policy->open->kind = kind;
	policy->open->line = policy->importer->line;
	return true;
}

static bool is_list(const char *key)
{
	static const char *const lists[] = { "port-guid", "port-name", "node-type", "partition",
					     "pkey",	  "path-bits", "source",    "destination",
					     "qos-class", "service-id" };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		if (!strcasecmp(key, lists[i]))
			return true;
	return false;
}

static bool add_field(struct policy *policy, char *key, const char *value, struct error *error)
{
	struct block *block = policy->open;

	if (block->kind != ULPS)
		check_case(policy, key);
	if (block->kind == MATCH_RULE && !strcasecmp(key, "name"))
		importer_note_rejection(policy->importer, "a name in a qos-match-rule");
	if (block->kind != ULPS && !is_list(key)) {
		vec_foreach(earlier, &block->fields)
			if (!strcasecmp(earlier->key, key))
				return error_set(error, "%.40s is set already, on line %u", key,
						 earlier->line);
	}

	struct field *field = vec_add(&block->fields);

	*field = (struct field){ .key = key, .line = policy->importer->line };
	buffer_puts(&field->value, value);
	return true;
}

static void close_block(struct policy *policy)
{
	if (policy->open->kind == ULPS && !policy->open->fields.count)
		importer_note_rejection(policy->importer, "an empty qos-ulps");
	vec_foreach(field, &policy->open->fields) {
		const struct buffer *value = &field->value;

		if (value->length && value->data[value->length - 1] == ',' && is_list(field->key))
			importer_note_rejection(policy->importer, "a list that ends in a comma");
	}
	policy->open = NULL;
}

static bool read_inside(struct policy *policy, char *line, struct error *error)
{
	struct block *block = policy->open;
	struct label end = text_label("end-%s", block_names[block->kind]);
	struct buffer *last =
		block->fields.count ? &block->fields.at[block->fields.count - 1].value : NULL;

	if (!strcasecmp(line, end.text)) {
		check_case(policy, line);
		close_block(policy);
		return true;
	}
	if (block->kind == SETUP) {
		if (!policy->setup_noted)
			importer_note(policy->importer, "qos-setup is not carried over: OpenSM 3.3 "
							"does not apply it either");
		policy->setup_noted = true;
		return true;
	}

	const char *value = opensm_cut(line, ':');

	if (value)
		return add_field(policy, line, value, error);
	if (!last || (last->length && *line != ',' && !strchr(",-", last->data[last->length - 1])))
		return error_set(error, "expected \"field: value\" or %s", end.text);
	buffer_puts(last, line);
	return true;
}

bool policy_read_blocks(struct policy *policy, char *text, struct error *error)
{
	struct importer *importer = policy->importer;
	const char *last_break = strrchr(text, '\n');
	bool ends_in_comment = strchr(last_break ? last_break : text, '#');

	policy->wrapper = BLOCK_KINDS;
	importer_check_saved_form(importer, text);
	for (char *line; (line = importer_next_line(importer, &text));)
		if (policy->open ? !read_inside(policy, line, error)
				 : !read_outside(policy, line, error))
			return false;
	if (policy->open) {
		importer->line = policy->open->line;
		return error_set(error, "this %s has no end", block_names[policy->open->kind]);
	}
	if (policy->wrapper != BLOCK_KINDS)
		importer_note_rejection(importer, "a part whose start or end is missing");
	if (ends_in_comment)
		importer_note_rejection(importer, "no line feed after its last comment");
	return true;
}
