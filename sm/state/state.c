#include "sm/state/state.h"

#include <errno.h>

#include "sm/state/additions.h"
#include "sm/state/drains.h"
#include "sm/state/frame.h"
#include "sm/state/isolation.h"
#include "sm/state/leases.h"
#include "sm/state/secrets.h"
#include "util/text.h"

#define LONGEST_SAVE (5 * SECOND) /* a disk that hangs must not stop the fabric */
#define FIRST_RETRY (500 * MSEC)
#define LONGEST_RETRY (4 * SECOND)

const struct state_document *const state_documents[] = {
	&leases_document,    /* lids */
	&secrets_document,   /* keys */
	&additions_document, /* partitions */
	&isolation_document, /* isolation */
	&drains_document,    /* drains */
	NULL,
};

enum {
	DOCUMENT_COUNT = ARRAY_SIZE(state_documents) - 1,
	MAX_KEPT_ASIDE = 1000
};

enum save_kind {
	SAVING_NOTHING,
	SAVING_VALUE,
	SAVING_PROPOSAL
};

/* One document, and how its file stands. */
struct slot {
	struct state *state;
	const struct state_document *document;
	void *value;
	void *proposal; /* NULL if there is none */
	state_done_fn *done;

	struct error damage; /* "" if the file was whole */
	bool undecided;
	bool unsaved;	  /* the file may differ from 'value', and no save under way mends that */
	usec_t usable_at; /* see state_usable_at() */
	struct error failure; /* of the last save; "" if it worked */
	struct timer retry, overdue;
	usec_t retry_delay;

	/* The job has the rest to itself while it runs. */
	enum save_kind saving;
	struct job job;
	struct buffer body;
	bool keep_aside; /* the file is damaged, and has not been copied yet */
	int job_errno;
};

struct state {
	struct env *env;
	struct state_hooks hooks;
	struct slot slots[DOCUMENT_COUNT];
};

static unsigned index_of(const struct state_document *document)
{
	unsigned index = 0;

	while (state_documents[index] != document) {
		index++;
		assert(index < DOCUMENT_COUNT);
	}
	return index;
}

static bool file_exists(struct env *env, const char *name)
{
	struct buffer content = { 0 };
	int failure = env->ops->load(env, name, &content);

	buffer_free(&content);
	return failure != ENOENT;
}

static struct label aside_name(const char *name, unsigned number)
{
	if (number == 1)
		return text_label("%s.damaged", name);
	return text_label("%s.damaged.%u", name, number);
}

enum reading {
	READ_WHOLE,
	READ_ABSENT,
	READ_DAMAGED,
	READ_REFUSED
};

/* NULL if a line is refused. */
static void *parse_body(const struct state_document *document, char *body, struct error *error)
{
	void *value = document->create();
	unsigned number = 1; /* the frame has the first line */

	for (char *line; (line = text_next_line(&body));) {
		number++;
		if (!document->parse_line(value, line)) {
			error_set(error, "line %u cannot be understood", number);
			document->destroy(value);
			return NULL;
		}
	}
	return value;
}

/* Sets 'value' if the file is whole, and 'error' if it is damaged or refused. */
static enum reading read_file(struct env *env, const struct state_document *document, void **value,
			      struct error *error)
{
	struct buffer file = { 0 }, body = { 0 };
	int failure = env->ops->load(env, document->name, &file);
	enum reading reading = failure == ENOENT ? READ_ABSENT : READ_REFUSED;

	*value = NULL;
	if (failure) {
		error_set(error, "%s", strerror(failure));
	} else {
		enum frame_verdict verdict =
			frame_unwrap(document->name, document->version, &file, &body, error);

		if (verdict == FRAME_WHOLE)
			*value = parse_body(document, body.data, error);
		if (verdict != FRAME_LATER_VERSION)
			reading = *value ? READ_WHOLE : READ_DAMAGED;
	}
	buffer_free(&file);
	buffer_free(&body);
	return reading;
}

static bool load(struct slot *slot, struct error *error)
{
	const struct state_document *document = slot->document;
	struct env *env = slot->state->env;
	struct error why;
	enum reading reading = read_file(env, document, &slot->value, &why);

	if (reading == READ_REFUSED)
		return error_set(error, "state file %s cannot be read: %s; it is left as it is",
				 document->name, why.text);
	if (reading == READ_WHOLE)
		return true;

	/* Release 0.1.0 renamed a damaged file, even when it then refused to start. */
	if (reading == READ_ABSENT && document->assume_worst &&
	    file_exists(env, aside_name(document->name, 1).text)) {
		error_set(&why, "it was set aside");
		reading = READ_DAMAGED;
	}
	slot->value = document->create();
	if (reading == READ_ABSENT)
		return true;
	if (document->assume_worst)
		document->assume_worst(slot->value);
	error_set(&slot->damage, "state file %s is damaged (%s), so %s", document->name, why.text,
		  document->if_damaged);
	slot->keep_aside = true;
	slot->undecided = document->needs_decision;
	slot->unsaved = !slot->undecided;
	return true;
}

/* A copy, where a rename would let a crash leave no file, which looks like a first start. */
static int copy_aside(struct env *env, const char *name)
{
	struct buffer content = { 0 };
	int failure = env->ops->load(env, name, &content);
	unsigned number = 1;

	if (failure) {
		buffer_free(&content);
		return failure == ENOENT ? 0 : failure;
	}
	while (number < MAX_KEPT_ASIDE && file_exists(env, aside_name(name, number).text))
		number++;
	failure = env->ops->save(env, aside_name(name, number).text, &content);
	buffer_free(&content);
	return failure;
}

static void write_file(struct job *job)
{
	struct slot *slot = container_of(job, struct slot, job);
	const struct state_document *document = slot->document;
	struct env *env = slot->state->env;
	struct buffer file = { 0 };

	slot->job_errno = slot->keep_aside ? copy_aside(env, document->name) : 0;
	if (slot->job_errno)
		return;
	slot->keep_aside = false;
	frame_wrap(document->name, document->version, &slot->body, &file);
	slot->job_errno = env->ops->save(env, document->name, &file);
	buffer_free(&file);
}

static void save_if_due(struct slot *slot)
{
	struct env *env = slot->state->env;

	if (slot->saving || (!slot->proposal && !slot->unsaved))
		return;
	env_timer_stop(env, &slot->retry);
	slot->saving = slot->proposal ? SAVING_PROPOSAL : SAVING_VALUE;
	slot->unsaved = false;
	slot->document->format(slot->proposal ? slot->proposal : slot->value, &slot->body);
	env_timer_start(env, &slot->overdue, LONGEST_SAVE);
	env_job_start(env, &slot->job);
}

static void save_overdue(struct timer *timer)
{
	struct slot *slot = container_of(timer, struct slot, overdue);
	const struct state_hooks *hooks = &slot->state->hooks;

	if (slot->undecided)
		return;
	error_set(&slot->failure, "cannot save state file %s: the disk does not answer",
		  slot->document->name);
	hooks->saved(hooks->context, slot->document);
}

static void retry_due(struct timer *timer)
{
	save_if_due(container_of(timer, struct slot, retry));
}

static void put_in_force(struct slot *slot, void *value)
{
	const struct state_hooks *hooks = &slot->state->hooks;

	if (value != slot->value)
		slot->document->destroy(slot->value);
	slot->value = value;
	if (slot->undecided)
		slot->damage.text[0] = '\0';
	slot->undecided = false;
	hooks->changed(hooks->context, slot->document);
}

/*
 * A save can fail after the file was replaced, as when the folder cannot be synced. So even after a
 * proposal that is dropped, the value in force is saved again.
 */
static void note_failure(struct slot *slot, const struct error *failure)
{
	slot->usable_at = 0;
	if (slot->undecided)
		return;
	slot->failure = *failure;
	slot->unsaved = true;
	slot->retry_delay = MIN(MAX(2 * slot->retry_delay, FIRST_RETRY), LONGEST_RETRY);
	env_timer_start(slot->state->env, &slot->retry, slot->retry_delay);
}

static void note_success(struct slot *slot)
{
	slot->failure.text[0] = '\0';
	slot->retry_delay = 0;
	if (!slot->unsaved)
		slot->usable_at = 0;
}

static void file_written(struct job *job)
{
	struct slot *slot = container_of(job, struct slot, job);
	const struct state_hooks *hooks = &slot->state->hooks;
	void *proposal = slot->saving == SAVING_PROPOSAL ? slot->proposal : NULL;
	bool failed = slot->job_errno;
	struct error failure;

	env_timer_stop(slot->state->env, &slot->overdue);
	slot->saving = SAVING_NOTHING;
	buffer_free(&slot->body);
	if (proposal)
		slot->proposal = NULL;
	if (failed) {
		error_set(&failure, "cannot save state file %s: %s", slot->document->name,
			  strerror(slot->job_errno));
		note_failure(slot, &failure);
	} else {
		note_success(slot);
	}
	if (!failed || slot->proposal)
		save_if_due(slot);

	if (proposal && failed)
		slot->document->destroy(proposal);
	else if (proposal)
		put_in_force(slot, proposal);
	if (proposal)
		slot->done(hooks->context, failed ? failure.text : NULL);
	hooks->saved(hooks->context, slot->document);
}

struct state *state_open(struct env *env, struct error *error)
{
	struct state *state = xcalloc(1, sizeof(*state));

	state->env = env;
	for (unsigned i = 0; i < DOCUMENT_COUNT; i++) {
		state->slots[i] = (struct slot){
			.state = state,
			.document = state_documents[i],
			.job = { .work = write_file, .done = file_written },
			.retry.fire = retry_due,
			.overdue.fire = save_overdue,
		};
		if (!load(&state->slots[i], error)) {
			state_close(state);
			return NULL;
		}
	}
	return state;
}

void state_start(struct state *state, const struct state_hooks *hooks)
{
	state->hooks = *hooks;
	for (unsigned i = 0; i < DOCUMENT_COUNT; i++)
		save_if_due(&state->slots[i]);
}

static void stop_saving(struct slot *slot)
{
	env_timer_stop(slot->state->env, &slot->retry);
	env_timer_stop(slot->state->env, &slot->overdue);
	if (!slot->saving)
		return;
	env_job_cancel(slot->state->env, &slot->job);
	buffer_free(&slot->body);
	slot->saving = SAVING_NOTHING;
	slot->unsaved = !slot->undecided;
}

void state_flush(struct state *state)
{
	for (struct slot *slot = state->slots; slot < state->slots + DOCUMENT_COUNT; slot++) {
		stop_saving(slot);
		if (!slot->unsaved)
			continue;
		slot->document->format(slot->value, &slot->body);
		write_file(&slot->job);
		buffer_free(&slot->body);
		slot->unsaved = slot->job_errno;
		if (slot->unsaved)
			error_set(&slot->failure, "cannot save state file %s: %s",
				  slot->document->name, strerror(slot->job_errno));
		else
			note_success(slot);
	}
}

void state_close(struct state *state)
{
	for (struct slot *slot = state->slots; slot < state->slots + DOCUMENT_COUNT; slot++) {
		if (!slot->value)
			break;
		stop_saving(slot);
		slot->document->destroy(slot->value);
		if (slot->proposal)
			slot->document->destroy(slot->proposal);
	}
	free(state);
}

void *state_value(const struct state *state, const struct state_document *document)
{
	return state->slots[index_of(document)].value;
}

void state_propose(struct state *state, const struct state_document *document, void *value,
		   state_done_fn *done)
{
	struct slot *slot = &state->slots[index_of(document)];

	assert(!slot->proposal);
	slot->proposal = value;
	slot->done = done;
	save_if_due(slot);
}

static bool are_alike(const struct state_document *document, const void *a, const void *b)
{
	struct buffer first = { 0 }, second = { 0 };

	document->format(a, &first);
	document->format(b, &second);

	bool alike = !strcmp(buffer_text(&first), buffer_text(&second));

	buffer_free(&first);
	buffer_free(&second);
	return alike;
}

void state_record(struct state *state, const struct state_document *document, void *value)
{
	struct slot *slot = &state->slots[index_of(document)];

	assert(!slot->undecided && !slot->proposal);
	if (value != slot->value && are_alike(document, value, slot->value)) {
		document->destroy(value);
		return;
	}
	slot->unsaved = true;
	if (!slot->usable_at)
		slot->usable_at = env_now(state->env) + LONGEST_SAVE;
	put_in_force(slot, value);
	save_if_due(slot);
}

usec_t state_usable_at(const struct state *state, const struct state_document *document)
{
	return state->slots[index_of(document)].usable_at;
}

static const char *text_or_null(const struct error *error)
{
	return error->text[0] ? error->text : NULL;
}

const char *state_save_failure(const struct state *state, const struct state_document *document)
{
	return text_or_null(&state->slots[index_of(document)].failure);
}

const char *state_damage(const struct state *state, const struct state_document *document)
{
	return text_or_null(&state->slots[index_of(document)].damage);
}

bool state_is_undecided(const struct state *state, const struct state_document *document)
{
	return state->slots[index_of(document)].undecided;
}

void *state_read_again(const struct state *state, const struct state_document *document)
{
	struct error ignored;
	void *value;

	read_file(state->env, document, &value, &ignored);
	return value;
}

void state_restore(struct state *state, const struct state_document *document, void *value)
{
	struct slot *slot = &state->slots[index_of(document)];

	assert(slot->undecided && !slot->proposal);
	slot->keep_aside = false;
	put_in_force(slot, value);
}
