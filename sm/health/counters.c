#include "sm/health/counters.h"

#include <math.h>

#include "fabric/link_ends.h"

#define SETTLE_TIME (3 * SECOND)  /* from the first convergence to the first reading */
#define LONGEST_TICK (2 * SECOND) /* waking up costs more than a request does */

enum {
	MAX_OUTSTANDING = 32,
	PORTS_PER_TICK = 200, /* which keeps the manager nearly idle... */
	MAX_STRETCH = 10,     /* ...unless its round would then take more intervals than this */
	ATTEMPTS = 2,
};

/* ClassPortInfo of PerfMgt. */
enum {
	PM_EXTENDED_WIDTH = 1 << 9,
	PM_EXTENDED_WIDTH_NO_IETF = 1 << 10,
	PM_TRANSMIT_WAIT = 1 << 12,
	PM2_ADDITIONAL_EXTENDED = 1 << 1,
};

/* 'select' is CounterSelect, with CounterSelect2 above it. */
static const struct {
	enum MAD_FIELDS narrow, wide;
	uint8_t bits, select;
} layout[COUNTER_COUNT] = {
	[COUNTER_SYMBOL_ERRORS] = { IB_PC_ERR_SYM_F, IB_PC_EXT_ERR_SYM_F, 16, 0 },
	[COUNTER_RECOVERIES] = { IB_PC_LINK_RECOVERS_F, IB_PC_EXT_LINK_RECOVERS_F, 8, 1 },
	[COUNTER_LINK_DOWNS] = { IB_PC_LINK_DOWNED_F, IB_PC_EXT_LINK_DOWNED_F, 8, 2 },
	[COUNTER_RECEIVE_ERRORS] = { IB_PC_ERR_RCV_F, IB_PC_EXT_ERR_RCV_F, 16, 3 },
	[COUNTER_DISCARDS] = { IB_PC_XMT_DISCARDS_F, IB_PC_EXT_XMT_DISCARDS_F, 16, 6 },
	[COUNTER_INTEGRITY_ERRORS] = { IB_PC_ERR_LOCALINTEG_F, IB_PC_EXT_ERR_LOCALINTEG_F, 4, 9 },
	[COUNTER_OVERRUNS] = { IB_PC_ERR_EXCESS_OVR_F, IB_PC_EXT_ERR_EXCESS_OVR_F, 4, 10 },
	[COUNTER_TRANSMIT_WAIT] = { IB_PC_XMT_WAIT_F, IB_PC_EXT_XMT_WAIT_F, 32, 16 },
	[COUNTER_SENT_WORDS] = { IB_PC_XMT_BYTES_F, IB_PC_EXT_XMT_BYTES_F, 32, 12 },
	[COUNTER_RECEIVED_WORDS] = { IB_PC_RCV_BYTES_F, IB_PC_EXT_RCV_BYTES_F, 32, 13 },
};

/* Sets of counters. */
enum {
	ERRORS = (1 << ERROR_COUNTERS) - 1,
	WAIT = 1 << COUNTER_TRANSMIT_WAIT,
	TRAFFIC = 1 << COUNTER_SENT_WORDS | 1 << COUNTER_RECEIVED_WORDS,
};

/* The performance agent of a node. */
struct agent {
	uint16_t narrow, wide; /* the counters to take from each attribute; neither if not asked */
	uint64_t silent_in;    /* the last round that it left unanswered, counted from 1 */
};

struct counters {
	struct sm *sm;
	struct sm_observer observer;
	struct mad_client client;
	struct timer timer;
	VEC(struct port_counters) ports;
	VEC(struct agent) agents; /* by node index */
	struct counter_stats stats;
	errors_read_fn *errors_read;
	void *context;

	bool in_round;
	usec_t round_started_at;
	uint32_t next;	      /* how many places of the round are behind us */
	uint32_t size;	      /* how many it has: the fabric's ports when it began */
	uint32_t stride;      /* from one place's port to the next one's */
	uint32_t allowance;   /* ports that may yet be read in this tick */
	uint32_t per_tick;    /* the allowance at the start of each tick */
	uint64_t hurry_until; /* the value of stats.rounds that a refresh waits for */
};

static const struct fabric *fabric_of(const struct counters *counters)
{
	return &counters->sm->subnet.fabric;
}

static struct agent *agent_of(const struct counters *counters, uint32_t port)
{
	return &counters->agents.at[fabric_of(counters)->ports.at[port].node];
}

/* The tag of a request is the set of counters that it is about. */
static struct mad_request request_for(const struct counters *counters, uint32_t port,
				      uint16_t attribute, unsigned set)
{
	struct mad_request request = {
		.port = port,
		.tag = set,
		.attribute = attribute,
		.method = UMAD_METHOD_GET,
		.priority = PRIORITY_BACKGROUND,
		.attempts = ATTEMPTS,
		.mgmt_class = MAD_CLASS_PERFORMANCE,
	};

	if (attribute != UMAD_ATTR_CLASS_PORT_INFO)
		wire_set(request.data, IB_PC_PORT_SELECT_F,
			 fabric_of(counters)->ports.at[port].number);
	return request;
}

static void get(struct counters *counters, uint32_t port, uint16_t attribute, unsigned set)
{
	struct mad_request request = request_for(counters, port, attribute, set);

	sm_submit(counters->sm, &counters->client, &request);
}

static void read_port(struct counters *counters, uint32_t port)
{
	const struct agent *agent = agent_of(counters, port);
	/* What one end of a link sends, the other receives, so it is enough to ask one of them. */
	unsigned wanted = link_is_led_by(fabric_of(counters), port) ? ~0 : ~TRAFFIC;

	if (!agent->narrow && !agent->wide)
		get(counters, port, UMAD_ATTR_CLASS_PORT_INFO, 0);
	if (agent->narrow & wanted)
		get(counters, port, IB_GSI_PORT_COUNTERS, agent->narrow & wanted);
	if (agent->wide & wanted)
		get(counters, port, IB_GSI_PORT_COUNTERS_EXT, agent->wide & wanted);
}

/* 'info' is NULL if the agent refused to say. */
static void learn_abilities(struct agent *agent, const uint8_t *info)
{
	uint32_t mask = info ? wire_get(info, IB_CPI_CAPMASK_F) : 0;
	unsigned all = ERRORS | TRAFFIC | (mask & PM_TRANSMIT_WAIT ? WAIT : 0);

	agent->wide = 0;
	if (mask & (PM_EXTENDED_WIDTH | PM_EXTENDED_WIDTH_NO_IETF))
		agent->wide =
			wire_get(info, IB_CPI_CAPMASK2_F) & PM2_ADDITIONAL_EXTENDED ? all : TRAFFIC;
	agent->narrow = all & ~agent->wide;
}

static void take_values(struct port_counters *port, unsigned set, const uint8_t *data, bool wide,
			uint64_t *rises)
{
	for (unsigned i = 0; i < COUNTER_COUNT; i++) {
		if (!(set >> i & 1))
			continue;

		uint64_t value =
			wide ? wire_get64(data, layout[i].wide) : wire_get(data, layout[i].narrow);

		if (port->known >> i & 1)
			rises[i] = value >= port->last[i] ? value - port->last[i] : value;
		else if (i == COUNTER_SYMBOL_ERRORS)
			port->inherited = MIN(value, UINT32_MAX);
		port->last[i] = value;
	}
	port->known |= set;
}

static void take_traffic(struct port_counters *port, const uint64_t *rises, usec_t now)
{
	float seconds = (float)MAX(now - port->traffic_read_at, MSEC) / SECOND;

	port->sent_rate = (float)rises[COUNTER_SENT_WORDS] * BYTES_PER_WORD / seconds;
	port->received_rate = (float)rises[COUNTER_RECEIVED_WORDS] * BYTES_PER_WORD / seconds;
	port->traffic_read_at = now;
}

static void take_reading(struct counters *counters, const struct mad_request *request,
			 const uint8_t *data)
{
	struct port_counters *port = &counters->ports.at[request->port];
	usec_t now = env_now(counters->sm->env);
	uint64_t rises[COUNTER_COUNT] = { 0 };

	take_values(port, request->tag, data, request->attribute == IB_GSI_PORT_COUNTERS_EXT,
		    rises);
	for (unsigned i = 0; i < COUNTER_COUNT; i++)
		port->total[i] += rises[i];
	if (request->tag & TRAFFIC)
		take_traffic(port, rises, now);
	if (!(request->tag & ERRORS))
		return;
	port->inherited_at = port->inherited_at ? port->inherited_at : now;
	counters->errors_read(counters->context, request->port, rises, now - port->read_at);
	port->wait_rate = MIN((double)rises[COUNTER_TRANSMIT_WAIT] * SECOND /
				      MAX(now - port->read_at, SECOND),
			      UINT32_MAX);
	port->read_at = now;
	port->misses = 0;
	counters->stats.readings++;
}

static void clear_if_filling(struct counters *counters, uint32_t port, unsigned narrow)
{
	const uint64_t *last = counters->ports.at[port].last;
	unsigned set = 0, select = 0;

	for (unsigned i = 0; i < COUNTER_COUNT; i++) {
		if (narrow >> i & 1 && last[i] >= UINT64_C(3) << (layout[i].bits - 2)) {
			set |= 1U << i;
			select |= 1U << layout[i].select;
		}
	}
	if (!set)
		return;

	struct mad_request request = request_for(counters, port, IB_GSI_PORT_COUNTERS, set);

	request.method = UMAD_METHOD_SET;
	wire_set(request.data, IB_PC_COUNTER_SELECT_F, select & UINT16_MAX);
	wire_set(request.data, IB_PC_COUNTER_SELECT2_F, select >> 16);
	sm_submit(counters->sm, &counters->client, &request);
}

/* The answer, not zero, is the new baseline: an agent may acknowledge and yet clear nothing. */
static void take_clearing(struct counters *counters, const struct mad_request *request,
			  const uint8_t *data)
{
	uint64_t ignored[COUNTER_COUNT];

	take_values(&counters->ports.at[request->port], request->tag, data, false, ignored);
	counters->stats.clears++;
}

static void note_miss(struct counters *counters, uint32_t port)
{
	struct port_counters *state = &counters->ports.at[port];

	state->misses += state->misses < UINT8_MAX;
	state->wait_rate = 0;
}

static void take_failure(struct counters *counters, const struct mad_request *request,
			 enum mad_outcome outcome)
{
	struct agent *agent = agent_of(counters, request->port);

	counters->stats.failures++;
	if (outcome == MAD_LOST)
		agent->silent_in = counters->stats.rounds + 1;
	if (request->method == UMAD_METHOD_SET)
		return;
	if (outcome == MAD_REFUSED && request->attribute == IB_GSI_PORT_COUNTERS_EXT) {
		/* It claimed more than it has. The two attributes count apart. */
		const struct node *node = fabric_node_of(fabric_of(counters), request->port);

		node_foreach_port(port, node)
			counters->ports.at[port].known &= ~agent->wide;
		agent->narrow |= agent->wide;
		agent->wide = 0;
		get(counters, request->port, IB_GSI_PORT_COUNTERS, request->tag);
	} else if (!request->tag || request->tag & ERRORS) {
		note_miss(counters, request->port);
	}
}

static void take_reply(struct counters *counters, const struct mad_request *request,
		       const struct mad_reply *reply)
{
	const struct agent *agent = agent_of(counters, request->port);

	if (request->attribute == UMAD_ATTR_CLASS_PORT_INFO && reply->outcome != MAD_LOST) {
		if (!agent->narrow && !agent->wide)
			learn_abilities(agent_of(counters, request->port),
					reply->outcome == MAD_OK ? reply->data : NULL);
		read_port(counters, request->port);
	} else if (reply->outcome != MAD_OK) {
		take_failure(counters, request, reply->outcome);
	} else if (request->method == UMAD_METHOD_SET) {
		take_clearing(counters, request, reply->data);
	} else {
		take_reading(counters, request, reply->data);
		if (request->attribute == IB_GSI_PORT_COUNTERS)
			clear_if_filling(counters, request->port, request->tag);
	}
}

/* A switch answers for a link that is kept out of use too, which shows whether it is mended. */
static bool is_readable(const struct core *core, uint32_t port)
{
	return (port_at(core, port)->active || is_trunk(core, port)) &&
	       assignment_of(core, end_port_of(core, port))->lid;
}

static bool is_hurried(const struct counters *counters)
{
	return counters->stats.rounds < counters->hurry_until;
}

static uint32_t greatest_common_divisor(uint32_t a, uint32_t b)
{
	while (b) {
		uint32_t rest = a % b;

		a = b;
		b = rest;
	}
	return a;
}

static usec_t tick_of(usec_t interval)
{
	return interval ? MIN(interval, LONGEST_TICK) : LONGEST_TICK;
}

static uint32_t ports_per_tick(uint32_t ports, usec_t interval)
{
	uint32_t punctual = DIV_ROUND_UP(ports, MAX(interval / tick_of(interval) * 9 / 10, 1));

	return MAX(punctual / MAX_STRETCH, PORTS_PER_TICK);
}

static void start_round(struct counters *counters)
{
	const struct fabric *fabric = fabric_of(counters);
	uint32_t readable = 0;

	while (counters->ports.count < fabric->ports.count)
		vec_add(&counters->ports);
	while (counters->agents.count < fabric->nodes.count)
		vec_add(&counters->agents);
	for (uint32_t port = 0; port < fabric->ports.count; port++)
		readable += is_readable(&counters->sm->core, port);

	/* Long strides reach every port once, and spare each agent a burst of requests. */
	counters->size = fabric->ports.count;
	counters->stride = MAX_PORTS + 1;
	while (counters->size && greatest_common_divisor(counters->stride, counters->size) != 1)
		counters->stride++;
	counters->next = 0;
	counters->per_tick = ports_per_tick(readable, counters->sm->config->counter_interval);
	counters->round_started_at = env_now(counters->sm->env);
	counters->in_round = true;
}

/* Sets the timer for the next round. */
static void rest(struct counters *counters)
{
	struct env *env = counters->sm->env;
	usec_t interval = counters->sm->config->counter_interval, now = env_now(env);

	if (is_hurried(counters))
		env_timer_start(env, &counters->timer, 0);
	else if (interval)
		env_timer_start(
			env, &counters->timer,
			MAX(counters->round_started_at + interval, now + tick_of(interval)) - now);
	else
		env_timer_stop(env, &counters->timer);
}

static void feed(struct counters *counters)
{
	while (counters->next < counters->size && counters->client.pending < MAX_OUTSTANDING &&
	       (counters->allowance || is_hurried(counters)) && sm_is_converged(counters->sm)) {
		uint32_t port = (uint64_t)counters->next++ * counters->stride % counters->size;

		if (!is_readable(&counters->sm->core, port))
			continue;
		counters->allowance -= counters->allowance > 0;
		if (agent_of(counters, port)->silent_in == counters->stats.rounds + 1)
			note_miss(counters, port);
		else
			read_port(counters, port);
	}
	if (counters->next == counters->size && !counters->client.pending) {
		counters->in_round = false;
		counters->stats.rounds++;
		counters->stats.round_finished_at = env_now(counters->sm->env);
		rest(counters);
	}
}

static void on_reply(struct mad_client *client, const struct mad_request *request,
		     const struct mad_reply *reply)
{
	struct counters *counters = container_of(client, struct counters, client);

	take_reply(counters, request, reply);
	feed(counters);
}

static void on_tick(struct timer *timer)
{
	struct counters *counters = container_of(timer, struct counters, timer);

	env_timer_start(counters->sm->env, timer, tick_of(counters->sm->config->counter_interval));
	if (!sm_is_converged(counters->sm))
		return;
	if (!counters->in_round)
		start_round(counters);
	counters->allowance = counters->per_tick;
	feed(counters);
}

static void on_converged(struct sm_observer *observer)
{
	struct counters *counters = container_of(observer, struct counters, observer);

	if (!timer_is_set(&counters->timer) &&
	    (counters->sm->config->counter_interval || is_hurried(counters)))
		env_timer_start(counters->sm->env, &counters->timer, SETTLE_TIME);
}

static void on_reloaded(struct sm_observer *observer)
{
	struct counters *counters = container_of(observer, struct counters, observer);

	if (counters->ports.count && !counters->in_round)
		rest(counters);
}

static void forget(struct sm_observer *observer)
{
	struct counters *counters = container_of(observer, struct counters, observer);

	mad_engine_cancel(counters->sm->engine, &counters->client);
	env_timer_stop(counters->sm->env, &counters->timer);
	vec_free(&counters->ports);
	vec_free(&counters->agents);
	counters->in_round = false;
}

struct counters *counters_create(struct sm *sm, errors_read_fn *errors_read, void *context)
{
	struct counters *counters = xcalloc(1, sizeof(*counters));

	counters->sm = sm;
	counters->errors_read = errors_read;
	counters->context = context;
	counters->client.done = on_reply;
	counters->timer.fire = on_tick;
	counters->observer = (struct sm_observer){
		.deposed = forget,
		.forgotten = forget,
		.converged = on_converged,
		.reloaded = on_reloaded,
	};
	sm_observe(sm, &counters->observer);
	return counters;
}

void counters_destroy(struct counters *counters)
{
	forget(&counters->observer);
	sm_unobserve(counters->sm, &counters->observer);
	free(counters);
}

const struct port_counters *counters_of(const struct counters *counters, uint32_t port)
{
	if (port >= counters->ports.count)
		return NULL;

	const struct port_counters *state = &counters->ports.at[port];

	return state->known || state->misses ? state : NULL;
}

double counters_link_use(const struct counters *counters, uint32_t port)
{
	const struct fabric *fabric = fabric_of(counters);
	uint32_t peer = fabric->ports.at[port].peer;
	double capacity = link_rate_bytes(fabric->ports.at[port].rate);

	if (peer == NONE || !capacity)
		return NAN;

	const struct port_counters *state =
		counters_of(counters, link_is_led_by(fabric, port) ? port : peer);

	if (!state || !state->traffic_read_at)
		return NAN;
	return MIN(MAX(state->sent_rate, state->received_rate) / capacity, 1);
}

uint64_t counters_refresh(struct counters *counters)
{
	/* A round that is under way has read some ports already, so one more must follow it. */
	counters->hurry_until = counters->stats.rounds + 1 + counters->in_round;
	env_timer_start(counters->sm->env, &counters->timer, 0);
	return counters->hurry_until;
}

const struct counter_stats *counters_stats(const struct counters *counters)
{
	return &counters->stats;
}
