/*
 * The transaction engine: Gets and Sets, pipelined, paced and retried.
 *
 * VL15 has no flow control, so SMPs sent too fast vanish. The engine keeps a window on the total
 * in flight and another on each device, and shrinks both on loss. It keeps its own deadlines,
 * doubled at each retry. Retries have an allowance apart from the window, so a silent device
 * does not starve the others.
 */
#pragma once

#include "mad/transport.h"
#include "mad/wire.h"
#include "util/env.h"

enum {
	MAD_MAX_WINDOW = 96
};

enum mad_priority {
	PRIORITY_MASTERSHIP,
	PRIORITY_REPAIR,
	PRIORITY_DISCOVERY,
	PRIORITY_BULK,
	PRIORITY_BACKGROUND,
	PRIORITY_COUNT,
};

enum mad_class {
	MAD_CLASS_SMP,	       /* by directed route */
	MAD_CLASS_PERFORMANCE, /* PerfMgt, by LID */
	MAD_CLASS_COUNT,
};

struct mad_request {
	uint32_t port;	 /* whom it is for: the engine's user turns this into a destination */
	uint32_t device; /* a dense index: requests with the same one share a window */
	uint32_t modifier;
	uint32_t tag; /* the client's own */
	uint16_t attribute;
	uint8_t mgmt_class;    /* enum mad_class */
	uint8_t method;	       /* UMAD_METHOD_GET or UMAD_METHOD_SET */
	uint8_t priority;      /* enum mad_priority */
	uint8_t attempts;      /* 0 for the configured number */
	uint8_t timeout_shift; /* doubles each deadline this many times, for a slow operation */
	bool beyond;	       /* for whatever is at the far end of the port's cable */
	uint8_t data[SMP_DATA_SIZE];
};

enum mad_outcome {
	MAD_OK,
	MAD_REFUSED, /* answered with an error status; a Set may be partly applied */
	MAD_LOST,    /* never answered, or no way leads there; a Set may have been applied */
	MAD_WAITED,  /* nothing was sent: a mad_engine_pause() has ended */
};

struct mad_reply {
	enum mad_outcome outcome;
	uint16_t status;
	const uint8_t *data; /* 64 bytes of an SMP, 192 of PerfMgt; NULL without a reply */
};

/* Embed one, zeroed, and set 'done'; that finds its owner with container_of(). */
struct mad_client {
	/* Called once for each request, never from within mad_engine_submit(). */
	void (*done)(struct mad_client *client, const struct mad_request *request,
		     const struct mad_reply *reply);
	uint32_t pending; /* requests not yet done */
};

struct mad_destination {
	struct dr_path path;	    /* of an SMP */
	uint64_t m_key;		    /* of an SMP */
	struct mad_address address; /* of PerfMgt */
};

/* Asked before each attempt, so that a retry takes today's way. False if there is none. */
typedef bool mad_locate_fn(void *context, const struct mad_request *request, unsigned attempt,
			   struct mad_destination *destination);

struct mad_pacing {
	unsigned window; /* up to MAD_MAX_WINDOW */
	unsigned device_window;
	unsigned retries;
	usec_t timeout; /* of the first attempt */
};

struct mad_counters {
	uint64_t gets, sets;  /* SMPs sent, retries included */
	uint64_t performance; /* PerfMgt MADs sent */
	uint64_t retries, lost, malformed;
};

struct mad_engine *mad_engine_create(struct env *env, struct transport *transport,
				     mad_locate_fn *locate, void *context);
void mad_engine_destroy(struct mad_engine *engine);
void mad_engine_pace(struct mad_engine *engine, const struct mad_pacing *pacing);

/* Copies the request. The queue holds what it is given: feed long work in as replies come. */
void mad_engine_submit(struct mad_engine *engine, struct mad_client *client,
		       const struct mad_request *request);

/* Keeps a copy of the request pending, without sending it, and hands it back after that time. */
void mad_engine_pause(struct mad_engine *engine, struct mad_client *client,
		      const struct mad_request *request, usec_t time);

usec_t mad_engine_now(const struct mad_engine *engine);

/*
 * Routes have changed. Soon after, each SMP on the wire that now has none is lost, and each Get
 * that has another is sent again by that, without waiting for its deadline.
 */
void mad_engine_review_routes(struct mad_engine *engine);

/* Forgets a client's requests without calling it. Sets that were sent may still be applied. */
void mad_engine_cancel(struct mad_engine *engine, struct mad_client *client);

/* Takes a response, or an expired send, of an SMP class or PerfMgt. */
void mad_engine_receive(struct mad_engine *engine, const struct mad_packet *packet);

/*
 * 1 on a healthy fabric, and more the more retries it takes to get an answer. Every request that
 * may be retried gets this many times its attempts, so that bad luck is not taken for silence.
 */
unsigned mad_engine_tolerance(const struct mad_engine *engine);

const struct mad_counters *mad_engine_counters(const struct mad_engine *engine);
