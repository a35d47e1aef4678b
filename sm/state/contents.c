#include "sm/state/contents.h"

#include <errno.h>

#include "sm/state/frame.h"
#include "util/text.h"

struct contents contents_of_value(const struct state_document *document, void *value,
				  struct author *author)
{
	if (document->is_local)
		return (struct contents){ .value = value };

	struct ledger *empty = ledger_create(document);
	struct ledger *edited = ledger_edit(empty, value, NULL, author);

	if (!edited)
		return (struct contents){ value, empty };
	ledger_free(empty);
	return (struct contents){ value, edited };
}

void contents_free(const struct state_document *document, struct contents *contents)
{
	if (contents->value)
		document->destroy(contents->value);
	ledger_free(contents->ledger);
	*contents = (struct contents){ 0 };
}

static bool parse_lines(const struct state_document *document, char *body, struct author *author,
			struct contents *contents, struct error *error)
{
	bool (*parse_line)(void *value, char *line) =
		document->is_local ? document->parse_line : document->parse_first_version;
	void *value = document->create();
	unsigned number = 1; /* the frame has the first line */

	for (char *line; (line = text_next_line(&body));) {
		number++;
		if (!parse_line(value, line)) {
			document->destroy(value);
			return error_set(error, "line %u cannot be understood", number);
		}
	}
	*contents = contents_of_value(document, value, author);
	return true;
}

/* Puts 'news' on top of a ledger, and frees both. */
static struct ledger *overlay(struct ledger *ledger, struct ledger *news)
{
	struct ledger *both = ledger_overlay(ledger, news, 0);

	ledger_free(ledger);
	ledger_free(news);
	return both;
}

/* All that follows the frame, as one ledger. NULL if it is damaged. */
static struct ledger *parse_supplements(const struct state_document *document,
					const struct buffer *file, size_t offset)
{
	struct ledger *all = ledger_create(document);

	while (true) {
		struct buffer body = { 0 };
		enum supplement_verdict verdict = frame_unwrap_supplement(file, &offset, &body);
		struct ledger *next = NULL;

		if (verdict == SUPPLEMENT_NONE)
			return all;
		if (verdict == SUPPLEMENT_WHOLE)
			next = ledger_parse(document, body.data, &(unsigned){ 0 });
		buffer_free(&body);
		if (!next) {
			ledger_free(all);
			return NULL;
		}
		all = overlay(all, next);
	}
}

static bool parse_ledger(const struct state_document *document, char *body,
			 const struct buffer *file, size_t frame_size, struct contents *contents,
			 struct error *error)
{
	unsigned number = 1;

	contents->ledger = ledger_parse(document, body, &number);
	if (!contents->ledger)
		return error_set(error, "line %u cannot be understood", number);

	struct ledger *supplements = parse_supplements(document, file, frame_size);

	if (!supplements) {
		contents_free(document, contents);
		return error_set(error, "what follows its first checksum is altered");
	}
	contents->ledger = overlay(contents->ledger, supplements);
	contents->value = ledger_value(contents->ledger);
	if (contents->value)
		return true;
	contents_free(document, contents);
	return error_set(error, "one of its entries cannot be understood");
}

static enum reading parse_file(const struct state_document *document, const struct buffer *file,
			       struct author *author, struct contents *contents,
			       struct error *error)
{
	struct buffer body = { 0 };
	unsigned version = document->version;
	size_t size = 0;
	enum frame_verdict verdict =
		frame_unwrap(document->name, &version, file, &size, &body, error);
	bool has_bare_lines = document->is_local || (version == 1 && document->parse_first_version);
	bool is_whole = verdict == FRAME_WHOLE;

	if (is_whole && !has_bare_lines)
		is_whole = parse_ledger(document, body.data, file, size, contents, error);
	else if (is_whole && size != file->length)
		is_whole = error_set(error, "something follows its checksum");
	else if (is_whole)
		is_whole = parse_lines(document, body.data, author, contents, error);
	buffer_free(&body);
	if (verdict == FRAME_LATER_VERSION)
		return READ_REFUSED;
	if (!is_whole)
		return READ_DAMAGED;
	return version == document->version && size == file->length ? READ_WHOLE : READ_UNTIDY;
}

enum reading contents_read(struct env *env, const struct state_document *document,
			   struct author *author, struct contents *contents, struct error *error)
{
	struct buffer file = { 0 };
	int failure = env->ops->load(env, document->name, &file);
	enum reading reading = failure == ENOENT ? READ_ABSENT : READ_REFUSED;

	*contents = (struct contents){ 0 };
	if (failure)
		error_set(error, "%s", strerror(failure));
	else
		reading = parse_file(document, &file, author, contents, error);
	buffer_free(&file);
	return reading;
}

void contents_format(const struct state_document *document, const struct contents *contents,
		     struct buffer *body)
{
	if (contents->ledger)
		ledger_format(contents->ledger, NULL, body);
	else
		document->format(contents->value, body);
}
