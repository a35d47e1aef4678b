#include "sm/sa/backlog.h"

#include "sm/sa/access.h"
#include "sm/sa/readback.h"
#include "sm/sa/state.h"
#include "util/hash.h"

/* Work is counted in records looked at, so that it is the same on any clock. */
enum {
	REPLY_WORK = 8,
	TURN_WORK = 128,
	SLICE_WORK = 1024, /* for the queues, and as much again for the slots */
	READS_PER_QUERY = 8,
	/*
	 * The kernel holds a reply until it is acknowledged, and does not say when that is. A slot
	 * rests for as long as sending should take, lest a host that never reads fill the memory.
	 */
	REPLY_BYTES_PER_USEC = 64,
};

#define RETRY_INTERVAL (10 * MSEC)
#define LONG_QUERY_LIFETIME MINUTE

struct long_slot {
	struct query *query;	 /* NULL if there is none */
	struct requester *owner; /* stays while the last reply is being sent */
	usec_t until;		 /* the query's deadline, or when the owner leaves */
	bool listed;		 /* only reads are outstanding */
};

struct backlog {
	struct sa *sa;
	struct requester *requesters; /* by LID, less its path bits */
	TAILQ_HEAD(, requester) turns;
	struct query_list by_age;  /* all but those in slots */
	struct query_list later;   /* to be started afresh */
	struct query_list waiting; /* for a slot */
	struct long_slot slots[LONG_QUERY_SLOTS];
	struct map transactions; /* to know a request that is sent again */
	struct timer serve, retry, expire;
};

struct requester {
	struct query_list queue;
	TAILQ_ENTRY(requester) turn; /* while the queue is not empty */
	uint16_t count;		     /* its queries, wherever they are */
	uint16_t long_count;
	bool has_slot;
};

/* Those of different LIDs never collide, so no host can have another's request ignored. */
static uint64_t transaction_key(const struct query *query)
{
	uint64_t hash = hash_mix(hash_mix(query->tid) ^ query->address.qpn << 8 ^ query->method);

	return hash << 16 | query->address.lid;
}

static void start_timer(struct sa *sa, struct timer *timer, usec_t delay)
{
	if (!timer_is_set(timer))
		env_timer_start(sa->sm->env, timer, delay);
}

void backlog_wake(struct sa *sa)
{
	env_timer_start_by(sa->sm->env, &sa->backlog->serve, 0);
}

/* Moves a query from the list that it is on, if any, to the end of another, if any. */
static void move_to(struct query *query, struct query_list *list)
{
	struct backlog *backlog = query->sa->backlog;
	struct requester *requester = query->requester;

	if (query->list)
		TAILQ_REMOVE(query->list, query, link);
	if (query->list == &requester->queue && TAILQ_EMPTY(query->list))
		TAILQ_REMOVE(&backlog->turns, requester, turn);
	if (list == &requester->queue && TAILQ_EMPTY(list))
		TAILQ_INSERT_TAIL(&backlog->turns, requester, turn);
	if (list)
		TAILQ_INSERT_TAIL(list, query, link);
	query->list = list;
}

static void stop_ageing(struct query *query)
{
	if (query->stale_at != NEVER)
		TAILQ_REMOVE(&query->sa->backlog->by_age, query, by_age);
	query->stale_at = NEVER;
}

static void release(struct query *query)
{
	move_to(query, NULL);
	stop_ageing(query);
	map_remove(&query->sa->backlog->transactions, transaction_key(query));
	query->requester->count--;
	query->requester->long_count -= query->is_long;
	query->sa->stats.queued--;
	query_free(query);
}

static void drop(struct query *query)
{
	query->sa->stats.dropped++;
	release(query);
}

void backlog_answer(struct query *query)
{
	if (query->method == UMAD_METHOD_SET || query->method == UMAD_SA_METHOD_DELETE)
		sm_note_records_changed(query->sm);
	query_send_reply(query);
	release(query);
}

enum progress backlog_park(struct query *query, struct query_list *list)
{
	move_to(query, list);
	return QUERY_PARKED;
}

/* All the LIDs of a port share one queue. */
static struct requester *requester_of(struct sa *sa, uint16_t lid)
{
	unsigned lmc = sa->sm->config->lmc;
	struct requester *requester = &sa->backlog->requesters[lid >> lmc];

	assert(lid <= MAX_UNICAST_LID);
	if (!requester->count)
		TAILQ_INIT(&requester->queue);
	return requester;
}

static bool has_room(const struct query *query)
{
	struct sa *sa = query->sa;
	const struct requester *requester = query->requester;

	if (!requester->count ||
	    (requester->count < MAX_QUERIES_PER_PORT && sa->stats.queued < MAX_QUERIES))
		return true;
	sm_log_limited(sa->sm, &sa->floods, LOG_WARNING,
		       "dropping SA requests from %s, which has %u waiting",
		       query_sender_name(sa->sm, query->address.lid).text, requester->count);
	return false;
}

void backlog_add(struct query *query)
{
	struct sa *sa = query->sa;
	struct backlog *backlog = sa->backlog;

	query->requester = requester_of(sa, query->address.lid);

	uint64_t key = transaction_key(query);
	bool resent = map_get(&backlog->transactions, key) != NONE;

	if (resent || !has_room(query)) {
		sa->stats.dropped += !resent;
		query_free(query);
		return;
	}
	map_put(&backlog->transactions, key, 0);
	query->requester->count++;
	sa->stats.queued++;
	query->stale_at = env_now(sa->sm->env) + QUERY_LIFETIME;
	TAILQ_INSERT_TAIL(&backlog->by_age, query, by_age);
	move_to(query, &query->requester->queue);
	start_timer(sa, &backlog->expire, QUERY_LIFETIME);
	backlog_wake(sa);
}

static bool can_go_on(const struct query *query)
{
	return query->reads.pending < READS_PER_QUERY;
}

/* Calls the handler until it is done, or has used its allowance. */
static enum progress run(struct query *query, uint32_t allowance)
{
	enum progress progress = QUERY_MORE;

	for (query->work = 0; progress == QUERY_MORE && query->work < allowance && can_go_on(query);
	     query->work++) {
		progress = query->handler(query);

		bool too_many = query->count > 1 && !query_wants_table(query) && !query->reads_wire;

		if (query->status || too_many)
			progress = QUERY_DONE;
	}
	return progress;
}

/* A host can be Active, and asking, a moment before we hear that it is. */
static bool identify_requester(struct query *query)
{
	query->port = assigned_port_by_lid(&query->sm->assigned, query->address.lid);
	return query->sm->view.fabric && access_is_in_service(query->sa, query->port);
}

static void make_long(struct query *query)
{
	if (query->requester->long_count == MAX_LONG_QUERIES_PER_PORT) {
		drop(query);
		return;
	}
	query_restart(query);
	query->is_long = true;
	query->requester->long_count++;
	move_to(query, &query->sa->backlog->waiting);
}

/* Returns the work done. */
static uint32_t take_turn(struct query *query)
{
	struct backlog *backlog = query->sa->backlog;
	enum progress progress = QUERY_LATER;

	if (identify_requester(query))
		progress = query->reads_wire ? QUERY_MORE : run(query, TURN_WORK);

	uint32_t work = query->work + REPLY_WORK;

	if (progress == QUERY_DONE) {
		backlog_answer(query);
	} else if (progress == QUERY_MORE) {
		make_long(query);
	} else if (progress == QUERY_LATER) {
		query_restart(query);
		move_to(query, &backlog->later);
		start_timer(query->sa, &backlog->retry, RETRY_INTERVAL);
	}
	return work;
}

static void serve_queues(struct backlog *backlog)
{
	for (uint32_t work = 0; work < SLICE_WORK && !TAILQ_EMPTY(&backlog->turns);) {
		struct requester *requester = TAILQ_FIRST(&backlog->turns);

		TAILQ_REMOVE(&backlog->turns, requester, turn);
		TAILQ_INSERT_TAIL(&backlog->turns, requester, turn);
		work += take_turn(TAILQ_FIRST(&requester->queue));
	}
}

static void vacate(struct long_slot *slot)
{
	if (slot->query)
		drop(slot->query);
	if (slot->owner)
		slot->owner->has_slot = false;
	*slot = (struct long_slot){ 0 };
}

static void fill_slot(struct backlog *backlog, struct long_slot *slot, usec_t now)
{
	struct query *query = TAILQ_FIRST(&backlog->waiting);

	while (query && query->requester->has_slot)
		query = TAILQ_NEXT(query, link);
	if (!query)
		return;
	move_to(query, NULL);
	stop_ageing(query);
	query->requester->has_slot = true;
	*slot = (struct long_slot){ query, query->requester, now + LONG_QUERY_LIFETIME, false };
}

static void serve_slot(struct long_slot *slot, usec_t now)
{
	struct query *query = slot->query;
	enum progress progress =
		slot->listed ? QUERY_DONE : run(query, SLICE_WORK / LONG_QUERY_SLOTS);

	assert(progress != QUERY_PARKED);
	if (progress == QUERY_LATER) {
		vacate(slot);
		return;
	}
	slot->listed = progress == QUERY_DONE;
	if (now >= slot->until && !query->status)
		query_refuse(query, UMAD_SA_STATUS_NO_RESOURCES,
			     "not finished after %s and %u records; ask for one LID at a time",
			     text_duration(LONG_QUERY_LIFETIME).text, query->count);
	if (!query->status && (!slot->listed || query->reads.pending))
		return;
	if (query->reads_wire)
		readback_finish(query);
	slot->until = now + query->reply.length / REPLY_BYTES_PER_USEC;
	slot->query = NULL;
	backlog_answer(query);
}

/* When the slot next needs the loop, unless a read comes in before. */
static usec_t slot_due(const struct long_slot *slot, usec_t now)
{
	if (!slot->owner)
		return NEVER;
	return slot->query && !slot->listed && can_go_on(slot->query) ? now : MAX(slot->until, now);
}

static void serve(struct timer *timer)
{
	struct sa *sa = container_of(timer, struct backlog, serve)->sa;
	struct backlog *backlog = sa->backlog;
	struct long_slot *const end = backlog->slots + LONG_QUERY_SLOTS;
	usec_t now = env_now(sa->sm->env);

	serve_queues(backlog);

	usec_t due = TAILQ_EMPTY(&backlog->turns) ? NEVER : now;

	for (struct long_slot *slot = backlog->slots; slot < end; slot++) {
		if (slot->query)
			serve_slot(slot, now);
		if (!slot->query && slot->until <= now) {
			vacate(slot);
			fill_slot(backlog, slot, now);
		}
		due = MIN(due, slot_due(slot, now));
	}
	if (due != NEVER)
		env_timer_start(sa->sm->env, timer, due - now);
}

static void retry(struct timer *timer)
{
	struct sa *sa = container_of(timer, struct backlog, retry)->sa;

	for (struct query *query; (query = TAILQ_FIRST(&sa->backlog->later));)
		move_to(query, &query->requester->queue);
	backlog_wake(sa);
}

/* Drops the queries outside the slots that are stale by then, and returns the oldest one left. */
static struct query *shed(struct backlog *backlog, usec_t time)
{
	struct query *query = TAILQ_FIRST(&backlog->by_age);

	while (query && query->stale_at <= time) {
		struct query *next = TAILQ_NEXT(query, by_age);

		drop(query);
		query = next;
	}
	return query;
}

static void expire(struct timer *timer)
{
	struct sa *sa = container_of(timer, struct backlog, expire)->sa;
	usec_t now = env_now(sa->sm->env);
	const struct query *oldest = shed(sa->backlog, now);

	if (oldest)
		env_timer_start(sa->sm->env, timer, oldest->stale_at - now);
}

struct backlog *backlog_create(struct sa *sa)
{
	struct backlog *backlog = xcalloc(1, sizeof(*backlog));

	backlog->sa = sa;
	backlog->requesters = xcalloc(MAX_UNICAST_LID + 1, sizeof(*backlog->requesters));
	TAILQ_INIT(&backlog->turns);
	TAILQ_INIT(&backlog->by_age);
	TAILQ_INIT(&backlog->later);
	TAILQ_INIT(&backlog->waiting);
	backlog->serve.fire = serve;
	backlog->retry.fire = retry;
	backlog->expire.fire = expire;
	return backlog;
}

void backlog_clear(struct sa *sa)
{
	struct backlog *backlog = sa->backlog;

	shed(backlog, NEVER);
	for (unsigned i = 0; i < LONG_QUERY_SLOTS; i++)
		vacate(&backlog->slots[i]);
	map_free(&backlog->transactions);
	env_timer_stop(sa->sm->env, &backlog->serve);
	env_timer_stop(sa->sm->env, &backlog->retry);
	env_timer_stop(sa->sm->env, &backlog->expire);
}

void backlog_destroy(struct backlog *backlog)
{
	free(backlog->requesters);
	free(backlog);
}
