#include "mad/engine.h"

#include <endian.h>
#include <sys/queue.h>

#include "util/hash.h"

enum {
	MAX_ON_WIRE = 128, /* recent kernels hold any more back, while our deadlines run */
	MAX_DOUBLINGS = 6,
	MAX_ATTEMPTS = 128,
	ATTEMPTS_WHEN_SILENT = 2,
	/* Probes by different ways can overrun one unknown device, so they are retried early. */
	HASTY_ATTEMPTS = 3,
	/* The average of the retries that answered requests needed, in fixed point. */
	AVERAGE_ONE = 1024,
	AVERAGE_SPAN = 16,
	TOLERANCE_PER_RETRY = 5,
	/* The transport may wait longer than we do, so that a late reply can still end a retry. */
	TRANSPORT_PATIENCE = 4,
	/* The low half of a TID: a serial number, then the slot, then the attempt. */
	SLOT_COUNT = 1024,
	ID_STEP = SLOT_COUNT * MAX_ATTEMPTS,
};

TAILQ_HEAD(transaction_list, transaction);

struct transaction {
	struct mad_request request;
	struct mad_engine *engine;
	struct mad_client *client;
	TAILQ_ENTRY(transaction) link;
	struct transaction_list *list; /* the one it waits in; NULL while on the wire */
	struct timer deadline;
	usec_t awaited_until; /* by the transport */
	uint32_t id;	      /* 0 until it starts */
	uint32_t route;	      /* a hash of the one that it last took */
	uint8_t attempt;
	uint8_t resent; /* attempts that only took a new route */
	bool holds_device;
};

struct device {
	struct transaction_list parked; /* waiting for room in the window, best priority first */
	uint8_t busy;
	uint8_t shrunk; /* how far the window is below the configured one */
	uint8_t losses; /* attempts unanswered in a row */
};

struct mad_engine {
	struct env *env;
	struct transport *transport;
	mad_locate_fn *locate;
	void *context;
	struct mad_pacing pacing;
	struct mad_counters counters;

	struct transaction_list queued[PRIORITY_COUNT];
	struct transaction_list retries;
	struct transaction_list paused;
	VEC(struct device *) devices;
	struct transaction *slots[SLOT_COUNT];
	index_vec free_slots;
	uint32_t serial;

	unsigned window, answers_at_window;
	usec_t shrunk_at;
	unsigned average_retries;
	unsigned first_attempts, later_attempts; /* on the wire */
	VEC(usec_t) lingering; /* until when the transport awaits attempts that we have given up */
	struct timer linger_timer;
	struct timer kick, route_review;
	bool working; /* the queues will be served before control returns to the loop */
};

static void unlist(struct transaction *t)
{
	TAILQ_REMOVE(t->list, t, link);
	t->list = NULL;
}

static struct transaction *take_first(struct transaction_list *list)
{
	struct transaction *t = TAILQ_FIRST(list);

	unlist(t);
	assert(TAILQ_FIRST(list) != t);
	return t;
}

static void append(struct transaction_list *list, struct transaction *t)
{
	TAILQ_INSERT_TAIL(list, t, link);
	t->list = list;
}

static struct device *device_of(struct transaction *t)
{
	struct mad_engine *engine = t->engine;

	while (engine->devices.count <= t->request.device) {
		struct device *device = xcalloc(1, sizeof(*device));

		TAILQ_INIT(&device->parked);
		vec_push(&engine->devices, device);
	}
	return engine->devices.at[t->request.device];
}

static unsigned device_window(const struct mad_engine *engine, const struct device *device)
{
	return MAX((int)engine->pacing.device_window - device->shrunk, 1);
}

static void park(struct device *device, struct transaction *t)
{
	struct transaction *before = TAILQ_LAST(&device->parked, transaction_list);

	while (before && before->request.priority > t->request.priority)
		before = TAILQ_PREV(before, transaction_list, link);
	if (before)
		TAILQ_INSERT_AFTER(&device->parked, before, t, link);
	else
		TAILQ_INSERT_HEAD(&device->parked, t, link);
	t->list = &device->parked;
}

static void hold_device(struct device *device, struct transaction *t)
{
	t->holds_device = true;
	device->busy++;
}

/* Room passes straight to those that are parked, so a device is served in order. */
static void admit_parked(struct mad_engine *engine, struct device *device)
{
	while (!TAILQ_EMPTY(&device->parked) && device->busy < device_window(engine, device)) {
		struct transaction *next = take_first(&device->parked);

		hold_device(device, next);
		append(&engine->queued[next->request.priority], next);
	}
}

static void release_device(struct transaction *t)
{
	device_of(t)->busy -= t->holds_device;
	t->holds_device = false;
	admit_parked(t->engine, device_of(t));
}

static void leave_wire(struct transaction *t)
{
	env_timer_stop(t->engine->env, &t->deadline);
	if (t->attempt)
		t->engine->later_attempts--;
	else
		t->engine->first_attempts--;
}

/* Takes a transaction out of the engine, wherever it is. The caller frees it. */
static void withdraw(struct transaction *t)
{
	struct mad_engine *engine = t->engine;

	if (t->list == &engine->paused)
		env_timer_stop(engine->env, &t->deadline);
	if (t->list)
		unlist(t);
	else if (timer_is_set(&t->deadline))
		leave_wire(t);
	if (t->id) {
		uint32_t slot = t->id % ID_STEP / MAX_ATTEMPTS;

		engine->slots[slot] = NULL;
		vec_push(&engine->free_slots, slot);
	}
	release_device(t);
	t->client->pending--;
}

static void finish(struct transaction *t, const struct mad_reply *reply)
{
	withdraw(t);
	t->engine->counters.lost += reply->outcome == MAD_LOST;
	t->client->done(t->client, &t->request, reply);
	free(t);
}

static uint8_t class_of(const struct mad_request *request)
{
	static const uint8_t classes[MAD_CLASS_COUNT] = {
		[MAD_CLASS_SMP] = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
		[MAD_CLASS_PERFORMANCE] = UMAD_CLASS_PERF_MGMT,
	};

	return classes[request->mgmt_class];
}

/* PerfMgt has the same header and data offset as an SMP, with the SMP's own fields reserved. */
static void encode(const struct transaction *t, const struct mad_destination *to,
		   struct umad_smp *smp)
{
	*smp = (struct umad_smp){
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = class_of(&t->request),
		.class_version = 1,
		.method = t->request.method,
		.tid = htobe64(t->id + t->attempt),
		.attr_id = htobe16(t->request.attribute),
		.attr_mod = htobe32(t->request.modifier),
	};
	memcpy(smp->data, t->request.data, sizeof(smp->data));
	if (t->request.mgmt_class != MAD_CLASS_SMP)
		return;
	smp->hop_cnt = to->path.hops;
	smp->mkey = htobe64(to->m_key);
	smp->dr_slid = smp->dr_dlid = htobe16(PERMISSIVE_LID);
	memcpy(&smp->initial_path[1], &to->path.port[1], to->path.hops);
}

static void count_send(struct mad_counters *counters, const struct transaction *t)
{
	if (t->request.mgmt_class == MAD_CLASS_PERFORMANCE)
		counters->performance++;
	else if (t->request.method == UMAD_METHOD_SET)
		counters->sets++;
	else
		counters->gets++;
	counters->retries += t->attempt > 0;
}

static unsigned failures_of(const struct transaction *t)
{
	return t->attempt - t->resent;
}

static uint32_t hash_route(const struct dr_path *path)
{
	return hash_bytes(&path->port[1], path->hops);
}

static unsigned hasty_attempts(const struct transaction *t)
{
	return t->request.beyond ? HASTY_ATTEMPTS : 0;
}

static usec_t timeout_of(const struct transaction *t)
{
	const struct mad_pacing *pacing = &t->engine->pacing;
	unsigned hasty = hasty_attempts(t);

	if (failures_of(t) < hasty)
		return pacing->timeout >> (hasty - failures_of(t));

	unsigned doublings =
		(failures_of(t) - hasty) % (pacing->retries + 1) + t->request.timeout_shift;

	return pacing->timeout << MIN(doublings, MAX_DOUBLINGS);
}

/* An attempt that is likely to be lost must not keep its place on the wire for long. */
static usec_t transport_timeout_of(struct transaction *t, usec_t timeout)
{
	bool may_be_late = !t->attempt && t->request.attempts != 1 && !t->request.beyond &&
			   !device_of(t)->losses;

	return MAX(timeout, t->engine->pacing.timeout) * (may_be_late ? TRANSPORT_PATIENCE : 1);
}

static void transmit(struct transaction *t)
{
	struct mad_engine *engine = t->engine;
	struct mad_destination to = { .address.lid = PERMISSIVE_LID };
	usec_t timeout = timeout_of(t), transport_timeout = transport_timeout_of(t, timeout);
	struct umad_smp smp;

	if (!engine->locate(engine->context, &t->request, failures_of(t), &to)) {
		finish(t, &(struct mad_reply){ .outcome = MAD_LOST });
		return;
	}
	encode(t, &to, &smp);
	t->route = hash_route(&to.path);
	if (t->attempt)
		engine->later_attempts++;
	else
		engine->first_attempts++;
	count_send(&engine->counters, t);
	env_timer_start(engine->env, &t->deadline, timeout);
	t->awaited_until = t->deadline.deadline - timeout + transport_timeout;

	struct mad_packet packet = { .address = to.address,
				     .mad = (const uint8_t *)&smp,
				     .length = sizeof(smp) };

	/* A send that fails is a loss like any other, and its deadline will say so. */
	engine->transport->send(engine->transport, &packet, transport_timeout, 0);
}

static void start(struct transaction *t)
{
	struct mad_engine *engine = t->engine;
	uint32_t slot = engine->free_slots.at[--engine->free_slots.count];

	engine->serial = engine->serial % (UINT32_MAX / ID_STEP) + 1;
	engine->slots[slot] = t;
	t->id = engine->serial * ID_STEP + slot * MAX_ATTEMPTS;
	transmit(t);
}

/* Mastership goes ahead even when the window is full: a late SMInfo can cost an election. */
static struct transaction *next_to_start(struct mad_engine *engine)
{
	if (!engine->free_slots.count)
		return NULL;

	unsigned allowed = engine->first_attempts < engine->window ? PRIORITY_COUNT : 1;

	for (unsigned priority = 0; priority < allowed; priority++)
		if (!TAILQ_EMPTY(&engine->queued[priority]))
			return take_first(&engine->queued[priority]);
	return NULL;
}

static bool send_next(struct mad_engine *engine)
{
	unsigned reserved = MAX(engine->pacing.window, engine->first_attempts);

	if (engine->first_attempts + engine->later_attempts + engine->lingering.count >=
	    MAX_ON_WIRE)
		return false;
	if (!TAILQ_EMPTY(&engine->retries) && engine->later_attempts + reserved < MAX_ON_WIRE) {
		transmit(take_first(&engine->retries));
		return true;
	}

	struct transaction *t = next_to_start(engine);

	if (t)
		start(t);
	return t;
}

static void serve_queues(struct mad_engine *engine)
{
	engine->working = true;
	while (send_next(engine))
		;
	engine->working = false;
}

static void kicked(struct timer *timer)
{
	serve_queues(container_of(timer, struct mad_engine, kick));
}

static void kick(struct mad_engine *engine)
{
	if (!engine->working && !timer_is_set(&engine->kick))
		env_timer_start(engine->env, &engine->kick, 0);
}

/* One burst of losses counts once. The floor keeps work moving where loss is not congestion. */
static void shrink_window(struct mad_engine *engine)
{
	usec_t now = env_now(engine->env);

	if (now - engine->shrunk_at < engine->pacing.timeout)
		return;
	engine->shrunk_at = now;
	engine->window = MAX(engine->window / 2, DIV_ROUND_UP(engine->pacing.window, 8));
	engine->answers_at_window = 0;
}

static void note_loss(struct transaction *t)
{
	struct mad_engine *engine = t->engine;
	struct device *device = device_of(t);

	/* Silence from beyond a port says nothing about the device that has the port. */
	if (t->request.beyond) {
		release_device(t);
		return;
	}
	if (!device->losses)
		shrink_window(engine);
	device->losses += device->losses < UINT8_MAX;
	device->shrunk =
		engine->pacing.device_window - DIV_ROUND_UP(device_window(engine, device), 2);
}

static void note_answer(struct transaction *t)
{
	struct mad_engine *engine = t->engine;
	struct device *device = device_of(t);

	if (t->request.attempts != 1 && !t->request.beyond)
		engine->average_retries = (engine->average_retries * (AVERAGE_SPAN - 1) +
					   failures_of(t) * AVERAGE_ONE) /
					  AVERAGE_SPAN;
	device->losses = 0;
	device->shrunk -= device->shrunk && !t->attempt;
	if (engine->window < engine->pacing.window &&
	    ++engine->answers_at_window >= engine->window) {
		engine->window++;
		engine->answers_at_window = 0;
	}
}

unsigned mad_engine_tolerance(const struct mad_engine *engine)
{
	return 1 + (TOLERANCE_PER_RETRY * engine->average_retries + AVERAGE_ONE / 4) / AVERAGE_ONE;
}

/* Once a device has let a whole transaction die, those queued for it fail sooner. */
static unsigned attempts_allowed(struct transaction *t)
{
	unsigned usual = t->engine->pacing.retries + 1, tolerance = mad_engine_tolerance(t->engine);
	unsigned attempts = t->request.attempts ? t->request.attempts : usual;

	if (t->request.attempts == 1)
		return 1;
	if (!t->request.beyond && device_of(t)->losses > usual * tolerance + failures_of(t))
		attempts = MIN(attempts, ATTEMPTS_WHEN_SILENT);
	return MIN(attempts * tolerance + hasty_attempts(t) + t->resent, MAX_ATTEMPTS);
}

static void attempt_failed(struct transaction *t)
{
	leave_wire(t);
	note_loss(t);
	if (t->attempt + 1U >= attempts_allowed(t)) {
		finish(t, &(struct mad_reply){ .outcome = MAD_LOST });
		return;
	}
	t->attempt++;
	append(&t->engine->retries, t);
}

static void review_lingering(struct mad_engine *engine)
{
	usec_t now = env_now(engine->env), next = NEVER;
	uint32_t kept = 0;

	vec_foreach(until, &engine->lingering) {
		if (*until > now) {
			next = MIN(next, *until);
			engine->lingering.at[kept++] = *until;
		}
	}
	engine->lingering.count = kept;
	if (kept)
		env_timer_start(engine->env, &engine->linger_timer, next - now);
}

static void linger_ended(struct timer *timer)
{
	struct mad_engine *engine = container_of(timer, struct mad_engine, linger_timer);

	review_lingering(engine);
	serve_queues(engine);
}

static void deadline_passed(struct timer *timer)
{
	struct transaction *t = container_of(timer, struct transaction, deadline);
	struct mad_engine *engine = t->engine;

	engine->working = true;
	vec_push(&engine->lingering, t->awaited_until);
	review_lingering(engine);
	attempt_failed(t);
	serve_queues(engine);
}

static void review_route(struct transaction *t)
{
	struct mad_engine *engine = t->engine;
	struct mad_destination to = { 0 };
	bool has_route = engine->locate(engine->context, &t->request, failures_of(t), &to);
	bool may_resend = t->request.method == UMAD_METHOD_GET && t->request.attempts != 1 &&
			  t->attempt + 1 < MAX_ATTEMPTS;

	if (has_route && (!may_resend || hash_route(&to.path) == t->route))
		return;
	vec_push(&engine->lingering, t->awaited_until);
	if (!has_route) {
		finish(t, &(struct mad_reply){ .outcome = MAD_LOST });
		return;
	}
	leave_wire(t);
	t->attempt++;
	t->resent++;
	append(&engine->retries, t);
}

static void review_routes(struct timer *timer)
{
	struct mad_engine *engine = container_of(timer, struct mad_engine, route_review);

	engine->working = true;
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
		struct transaction *t = engine->slots[slot];

		if (t && !t->list && t->request.mgmt_class == MAD_CLASS_SMP)
			review_route(t);
	}
	review_lingering(engine);
	serve_queues(engine);
}

void mad_engine_review_routes(struct mad_engine *engine)
{
	env_timer_start(engine->env, &engine->route_review, 0);
}

static bool answers(const struct mad_packet *packet, const struct mad_request *request)
{
	const struct umad_hdr *header = (const void *)packet->mad;
	/* Some agents do not echo the top bit of a PortInfo modifier. */
	uint32_t other_modifier = (be32toh(header->attr_mod) ^ request->modifier) & INT32_MAX;

	return packet->length >= MAD_SIZE && header->base_version == UMAD_BASE_VERSION &&
	       header->mgmt_class == class_of(request) && header->method == UMAD_METHOD_GET_RESP &&
	       be16toh(header->attr_id) == request->attribute && !other_modifier;
}

static void take_reply(struct transaction *t, const struct mad_packet *packet)
{
	const struct umad_smp *smp = (const void *)packet->mad;
	uint16_t status = be16toh(smp->status) & ~UMAD_SMP_DIRECTION;

	if (!answers(packet, &t->request)) {
		t->engine->counters.malformed++;
		return;
	}
	if (status & UMAD_STATUS_BUSY)
		return; /* its deadline is the back-off */
	note_answer(t);
	finish(t, &(struct mad_reply){ .outcome = status ? MAD_REFUSED : MAD_OK,
				       .status = status,
				       .data = packet->mad + offsetof(struct umad_smp, data) });
}

void mad_engine_receive(struct mad_engine *engine, const struct mad_packet *packet)
{
	uint32_t tid = be64toh(((const struct umad_hdr *)packet->mad)->tid);
	struct transaction *t = engine->slots[tid % ID_STEP / MAX_ATTEMPTS];

	if (!t || tid - t->id > t->attempt)
		return;
	engine->working = true;
	if (!packet->expired)
		take_reply(t, packet);
	else if (tid - t->id == t->attempt && !t->list)
		attempt_failed(t);
	serve_queues(engine);
}

void mad_engine_submit(struct mad_engine *engine, struct mad_client *client,
		       const struct mad_request *request)
{
	struct transaction *t = xmalloc(sizeof(*t));

	assert(request->priority < PRIORITY_COUNT);
	*t = (struct transaction){ .request = *request,
				   .engine = engine,
				   .client = client,
				   .deadline.fire = deadline_passed };
	client->pending++;

	struct device *device = device_of(t);

	if (request->priority != PRIORITY_MASTERSHIP) {
		if (device->busy >= device_window(engine, device)) {
			park(device, t);
			return;
		}
		hold_device(device, t);
	}
	append(&engine->queued[request->priority], t);
	kick(engine);
}

static void pause_ended(struct timer *timer)
{
	struct transaction *t = container_of(timer, struct transaction, deadline);
	struct mad_engine *engine = t->engine;

	engine->working = true;
	finish(t, &(struct mad_reply){ .outcome = MAD_WAITED });
	serve_queues(engine);
}

void mad_engine_pause(struct mad_engine *engine, struct mad_client *client,
		      const struct mad_request *request, usec_t time)
{
	struct transaction *t = xmalloc(sizeof(*t));

	*t = (struct transaction){ .request = *request,
				   .engine = engine,
				   .client = client,
				   .deadline.fire = pause_ended };
	client->pending++;
	append(&engine->paused, t);
	env_timer_start(engine->env, &t->deadline, time);
}

usec_t mad_engine_now(const struct mad_engine *engine)
{
	return env_now(engine->env);
}

static void cancel_one(struct transaction *t, const struct mad_client *client)
{
	if (t && (!client || t->client == client)) {
		withdraw(t);
		free(t);
	}
}

static void cancel_in(struct transaction_list *list, const struct mad_client *client)
{
	for (struct transaction *t = TAILQ_FIRST(list), *next; t; t = next) {
		next = TAILQ_NEXT(t, link);
		cancel_one(t, client);
	}
}

/* The parked go first, so that none of them is let into a queue that has been searched. */
static void cancel_all(struct mad_engine *engine, const struct mad_client *client)
{
	vec_foreach(device, &engine->devices)
		cancel_in(&(*device)->parked, client);
	for (unsigned priority = 0; priority < PRIORITY_COUNT; priority++)
		cancel_in(&engine->queued[priority], client);
	cancel_in(&engine->paused, client);
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++)
		cancel_one(engine->slots[slot], client);
}

void mad_engine_cancel(struct mad_engine *engine, struct mad_client *client)
{
	if (!client->pending)
		return;
	cancel_all(engine, client);
	assert(!client->pending);
	kick(engine);
}

void mad_engine_pace(struct mad_engine *engine, const struct mad_pacing *pacing)
{
	assert(pacing->window && pacing->window <= MAD_MAX_WINDOW && pacing->device_window);
	engine->pacing = *pacing;
	engine->window = pacing->window;
	vec_foreach(device, &engine->devices)
		admit_parked(engine, *device);
	if (engine->devices.count)
		kick(engine);
}

const struct mad_counters *mad_engine_counters(const struct mad_engine *engine)
{
	return &engine->counters;
}

struct mad_engine *mad_engine_create(struct env *env, struct transport *transport,
				     mad_locate_fn *locate, void *context)
{
	struct mad_engine *engine = xcalloc(1, sizeof(*engine));

	engine->env = env;
	engine->transport = transport;
	engine->locate = locate;
	engine->context = context;
	engine->kick.fire = kicked;
	engine->route_review.fire = review_routes;
	engine->linger_timer.fire = linger_ended;
	TAILQ_INIT(&engine->retries);
	TAILQ_INIT(&engine->paused);
	for (unsigned priority = 0; priority < PRIORITY_COUNT; priority++)
		TAILQ_INIT(&engine->queued[priority]);
	for (uint32_t slot = 0; slot < SLOT_COUNT; slot++)
		vec_push(&engine->free_slots, slot);
	return engine;
}

void mad_engine_destroy(struct mad_engine *engine)
{
	cancel_all(engine, NULL);
	env_timer_stop(engine->env, &engine->kick);
	env_timer_stop(engine->env, &engine->route_review);
	env_timer_stop(engine->env, &engine->linger_timer);
	vec_free(&engine->lingering);
	vec_foreach(device, &engine->devices)
		free(*device);
	vec_free(&engine->devices);
	vec_free(&engine->free_slots);
	free(engine);
}
