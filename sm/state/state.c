#include "sm/state/state.h"

#include <errno.h>

#include "sm/state/frame.h"
#include "sm/state/merge.h"
#include "util/text.h"

#define LONGEST_SAVE (5 * SECOND) /* a disk that hangs must not stop the fabric */
#define FIRST_RETRY (500 * MSEC)
#define LONGEST_RETRY (4 * SECOND)
#define TIDY_AFTER SECOND /* a file with no supplements shows any loss at its end */

enum {
	MAX_KEPT_ASIDE = 1000,
	MAX_SUPPLEMENTS = 256,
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
	struct contents in_force;
	struct contents proposal; /* its ledger is NULL if there is none */
	state_done_fn *done;

	struct error damage; /* "" if the file was whole */
	bool undecided;
	bool unsaved;	      /* the file may differ from what is in force, even after this save */
	usec_t usable_at;     /* see state_usable_at() */
	struct error failure; /* of the last save; "" if it worked */
	struct timer retry, overdue, tidy;
	usec_t retry_delay;
	bool may_append; /* the file lacks only those keys with stamps beyond 'in_file' */
	stamp_vec in_file;
	unsigned supplements; /* in the file, with the one that is being saved */

	/* The job has the rest to itself while it runs. */
	enum save_kind saving;
	struct job job;
	struct buffer body;
	bool keep_aside; /* the file is damaged, and has not been copied yet */
	size_t file_size;
	int job_errno;
};

struct state {
	struct env *env;
	struct state_hooks hooks;
	struct author author;
	unsigned count;
	struct slot *slots;
};

static unsigned index_of(const struct state *state, const struct state_document *document)
{
	unsigned index = 0;

	while (state->slots[index].document != document) {
		index++;
		assert(index < state->count);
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

static struct author *author_now(struct state *state)
{
	state->author.date = env_date(state->env);
	return &state->author;
}

static bool load(struct slot *slot, struct error *error)
{
	const struct state_document *document = slot->document;
	struct env *env = slot->state->env;
	struct error why;
	enum reading reading =
		contents_read(env, document, author_now(slot->state), &slot->in_force, &why);

	if (reading == READ_REFUSED)
		return error_set(error, "state file %s cannot be read: %s; it is left as it is",
				 document->name, why.text);
	/* Lines that have just been stamped must have the same stamps at the next start. */
	slot->unsaved = reading == READ_UNTIDY;
	if (slot->in_force.value)
		return true;

	/* Release 0.1.0 renamed a damaged file, even when it then refused to start. */
	if (reading == READ_ABSENT && document->assume_worst &&
	    file_exists(env, aside_name(document->name, 1).text)) {
		error_set(&why, "it was set aside");
		reading = READ_DAMAGED;
	}

	void *value = document->create();

	if (reading == READ_DAMAGED && document->assume_worst)
		document->assume_worst(value);
	slot->in_force = contents_of_value(document, value, author_now(slot->state));
	if (reading == READ_ABSENT)
		return true;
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
	if (slot->supplements) {
		frame_wrap_supplement(&slot->body, &file);
		slot->job_errno = env->ops->append(env, document->name, slot->file_size, &file);
		slot->file_size += file.length;
	} else {
		frame_wrap(document->name, document->version, &slot->body, &file);
		slot->job_errno = env->ops->save(env, document->name, &file);
		slot->file_size = file.length;
	}
	buffer_free(&file);
}

/* Makes the body of a supplement if one will do, and otherwise that of the whole file. */
static void prepare_save(struct slot *slot, const struct contents *contents)
{
	const struct ledger *ledger = contents->ledger;
	bool appends = ledger && slot->may_append && ledger->is_additive &&
		       slot->file_size >= LARGE_FILE && slot->supplements < MAX_SUPPLEMENTS;

	slot->supplements = appends ? slot->supplements + 1 : 0;
	if (appends)
		ledger_format(ledger, &slot->in_file, &slot->body);
	else
		contents_format(slot->document, contents, &slot->body);
	slot->may_append = true;
	slot->in_file.count = 0;
	if (ledger)
		stamps_join(&slot->in_file, &ledger->seen);
}

static void save_if_due(struct slot *slot)
{
	struct env *env = slot->state->env;
	bool is_proposed = slot->proposal.ledger;

	if (slot->saving || (!is_proposed && !slot->unsaved))
		return;
	env_timer_stop(env, &slot->retry);
	env_timer_stop(env, &slot->tidy);
	slot->saving = is_proposed ? SAVING_PROPOSAL : SAVING_VALUE;
	slot->unsaved = false;
	prepare_save(slot, is_proposed ? &slot->proposal : &slot->in_force);
	env_timer_start(env, &slot->overdue, LONGEST_SAVE);
	env_job_start(env, &slot->job);
}

static void rewrite(struct slot *slot)
{
	slot->may_append = false;
	slot->unsaved = true;
	save_if_due(slot);
}

static void tidy_due(struct timer *timer)
{
	rewrite(container_of(timer, struct slot, tidy));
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

static void put_in_force(struct slot *slot, struct contents contents)
{
	const struct state_hooks *hooks = &slot->state->hooks;

	if (contents.value == slot->in_force.value)
		slot->in_force.value = NULL;
	contents_free(slot->document, &slot->in_force);
	slot->in_force = contents;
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
	slot->may_append = false;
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
	if (slot->supplements)
		env_timer_start(slot->state->env, &slot->tidy, TIDY_AFTER);
}

static void file_written(struct job *job)
{
	struct slot *slot = container_of(job, struct slot, job);
	const struct state_hooks *hooks = &slot->state->hooks;
	bool was_proposed = slot->saving == SAVING_PROPOSAL;
	struct contents proposal = slot->proposal;
	bool failed = slot->job_errno;
	struct error failure;

	env_timer_stop(slot->state->env, &slot->overdue);
	slot->saving = SAVING_NOTHING;
	buffer_free(&slot->body);
	if (failed && slot->supplements) {
		rewrite(slot);
		return;
	}
	if (was_proposed)
		slot->proposal = (struct contents){ 0 };
	if (failed) {
		error_set(&failure, "cannot save state file %s: %s", slot->document->name,
			  strerror(slot->job_errno));
		note_failure(slot, &failure);
	} else {
		note_success(slot);
	}
	if (!failed || slot->proposal.ledger)
		save_if_due(slot);

	if (was_proposed && failed)
		contents_free(slot->document, &proposal);
	else if (was_proposed)
		put_in_force(slot, proposal);
	if (was_proposed)
		slot->done(hooks->context, failed ? failure.text : NULL);
	hooks->saved(hooks->context, slot->document);
}

struct state *state_open(struct env *env, const struct state_document *const *documents,
			 struct error *error)
{
	unsigned count = 0;

	while (documents[count])
		count++;

	struct state *state = xcalloc(1, sizeof(*state));

	state->slots = xcalloc(count, sizeof(*state->slots));
	state->env = env;
	state->count = count;
	env_random(env, &state->author.last.origin, sizeof(state->author.last.origin));
	for (unsigned i = 0; i < count; i++) {
		state->slots[i] = (struct slot){
			.state = state,
			.document = documents[i],
			.job = { .work = write_file, .done = file_written },
			.retry.fire = retry_due,
			.overdue.fire = save_overdue,
			.tidy.fire = tidy_due,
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
	for (unsigned i = 0; i < state->count; i++)
		save_if_due(&state->slots[i]);
}

static void stop_saving(struct slot *slot)
{
	env_timer_stop(slot->state->env, &slot->retry);
	env_timer_stop(slot->state->env, &slot->overdue);
	env_timer_stop(slot->state->env, &slot->tidy);
	slot->may_append = false;
	if (!slot->saving)
		return;
	env_job_cancel(slot->state->env, &slot->job);
	buffer_free(&slot->body);
	slot->saving = SAVING_NOTHING;
	slot->unsaved = !slot->undecided;
}

void state_flush(struct state *state)
{
	for (struct slot *slot = state->slots; slot < state->slots + state->count; slot++) {
		stop_saving(slot);
		if (!slot->unsaved && !slot->supplements)
			continue;
		prepare_save(slot, &slot->in_force);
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
	for (struct slot *slot = state->slots; slot < state->slots + state->count; slot++) {
		if (!slot->state)
			break;
		stop_saving(slot);
		contents_free(slot->document, &slot->in_force);
		contents_free(slot->document, &slot->proposal);
		vec_free(&slot->in_file);
	}
	free(state->slots);
	free(state);
}

void *state_value(const struct state *state, const struct state_document *document)
{
	struct contents *in_force = &state->slots[index_of(state, document)].in_force;

	if (!in_force->value)
		in_force->value = ledger_value(in_force->ledger);
	return in_force->value;
}

void *state_read_section(const struct state *state, const struct state_document *document,
			 uint32_t section)
{
	struct ledger *part = ledger_select(state_ledger(state, document), section);
	void *value = ledger_value(part);

	ledger_free(part);
	return value;
}

const struct ledger *state_ledger(const struct state *state, const struct state_document *document)
{
	return state->slots[index_of(state, document)].in_force.ledger;
}

void state_propose(struct state *state, const struct state_document *document, uint32_t section,
		   void *value, const char *asked, state_done_fn *done)
{
	struct slot *slot = &state->slots[index_of(state, document)];
	const struct ledger *ledger = slot->in_force.ledger;
	struct contents *proposal = &slot->proposal;

	assert(!proposal->ledger && ledger);
	if (section) {
		proposal->ledger =
			ledger_edit_section(ledger, section, value, asked, author_now(state));
		document->destroy(value);
	} else {
		proposal->ledger = ledger_edit(ledger, value, asked, author_now(state));
		proposal->value = value;
	}
	if (!proposal->ledger)
		proposal->ledger = ledger_copy(ledger);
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

static void take_at_once(struct slot *slot, struct contents contents)
{
	slot->unsaved = true;
	if (contents.ledger && !contents.ledger->is_additive)
		slot->may_append = false;
	if (!slot->usable_at)
		slot->usable_at = env_now(slot->state->env) + LONGEST_SAVE;
	put_in_force(slot, contents);
	save_if_due(slot);
}

void state_record(struct state *state, const struct state_document *document, void *value)
{
	struct slot *slot = &state->slots[index_of(state, document)];
	const struct contents *old = &slot->in_force;
	struct contents new = { .value = value };

	assert(!slot->undecided && !slot->proposal.ledger);
	if (old->ledger)
		new.ledger = ledger_edit(old->ledger, value, NULL, author_now(state));
	if (old->ledger ? new.ledger != NULL : !are_alike(document, value, old->value))
		take_at_once(slot, new);
	else if (value != old->value)
		document->destroy(value);
}

bool state_merge(struct state *state, const struct ledger *theirs, bool is_whole)
{
	struct slot *slot = &state->slots[index_of(state, theirs->document)];
	struct contents merged = {
		.ledger = ledger_merge(slot->in_force.ledger, theirs, is_whole, author_now(state)),
	};

	assert(!slot->proposal.ledger);
	if (!merged.ledger)
		return true;
	/* The lines of a document with sections were checked as they were read. */
	if (!slot->document->section_of && !(merged.value = ledger_value(merged.ledger))) {
		ledger_free(merged.ledger);
		return false;
	}
	take_at_once(slot, merged);
	return true;
}

bool state_is_stored(const struct state *state)
{
	for (unsigned i = 0; i < state->count; i++) {
		const struct slot *slot = &state->slots[i];

		if (!slot->document->is_local && (slot->unsaved || slot->saving == SAVING_VALUE))
			return false;
	}
	return true;
}

usec_t state_usable_at(const struct state *state, const struct state_document *document)
{
	return state->slots[index_of(state, document)].usable_at;
}

static const char *text_or_null(const struct error *error)
{
	return error->text[0] ? error->text : NULL;
}

const char *state_save_failure(const struct state *state, const struct state_document *document)
{
	return text_or_null(&state->slots[index_of(state, document)].failure);
}

const char *state_damage(const struct state *state, const struct state_document *document)
{
	return text_or_null(&state->slots[index_of(state, document)].damage);
}

bool state_is_undecided(const struct state *state, const struct state_document *document)
{
	return state->slots[index_of(state, document)].undecided;
}

struct contents state_read_again(struct state *state, const struct state_document *document)
{
	struct contents contents;
	struct error ignored;

	contents_read(state->env, document, author_now(state), &contents, &ignored);
	return contents;
}

void state_restore(struct state *state, const struct state_document *document,
		   struct contents contents)
{
	struct slot *slot = &state->slots[index_of(state, document)];

	assert(slot->undecided && !slot->proposal.ledger);
	slot->keep_aside = false;
	slot->may_append = false;
	take_at_once(slot, contents);
}
