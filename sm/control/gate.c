#include "sm/control/gate.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <sys/resource.h>

#include "util/clock.h"
#include "util/log.h"

#define ACCEPT_PAUSE (250 * MSEC)
#define COMPLAINT_INTERVAL MINUTE

enum {
	REQUEST_SECONDS = 10, /* for a whole request to arrive */
	OWN_FILES = 32,	      /* kept for the port, the state files and the loop */
	SHARES = 3,	      /* a gate may use one part in so many of the other files */
	LEAST_CAPACITY = 3,
};

struct gate {
	struct evconnlistener *listener;
	struct event *resume;
	usec_t next_complaint;
	dismiss_fn *dismiss;
	unsigned most, count;
	TAILQ_HEAD(, guest) guests;
	LIST_ENTRY(gate) link;
};

/* evhttp takes a listener's context for itself, so the error callback looks its gate up here. */
static LIST_HEAD(, gate) gates;

/* The connection stays queued, so without a pause the loop would fail on it again at once. */
static void on_accept_error(struct evconnlistener *listener, UNUSED void *context)
{
	int cause = errno;
	usec_t now = clock_read(CLOCK_MONOTONIC);
	struct gate *gate = LIST_FIRST(&gates);

	while (gate->listener != listener)
		gate = LIST_NEXT(gate, link);
	evconnlistener_disable(listener);
	evtimer_add(gate->resume, &(struct timeval){ .tv_usec = ACCEPT_PAUSE });
	if (now >= gate->next_complaint) {
		log_printf(LOG_WARNING, "cannot accept a connection: %s", strerror(cause));
		gate->next_complaint = now + COMPLAINT_INTERVAL;
	}
}

static void resume_accepting(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	struct gate *gate = context;

	evconnlistener_enable(gate->listener);
}

struct gate *gate_create(struct evconnlistener *listener, unsigned most, dismiss_fn *dismiss)
{
	struct gate *gate = xcalloc(1, sizeof(*gate));

	gate->listener = listener;
	gate->most = most;
	gate->dismiss = dismiss;
	gate->resume = evtimer_new(evconnlistener_get_base(listener), resume_accepting, gate);
	if (!gate->resume)
		abort();
	TAILQ_INIT(&gate->guests);
	LIST_INSERT_HEAD(&gates, gate, link);
	evconnlistener_set_error_cb(listener, on_accept_error);
	return gate;
}

void gate_destroy(struct gate *gate)
{
	while (!TAILQ_EMPTY(&gate->guests))
		gate->dismiss(TAILQ_FIRST(&gate->guests));
	evconnlistener_set_error_cb(gate->listener, NULL);
	LIST_REMOVE(gate, link);
	event_free(gate->resume);
	free(gate);
}

/* The limit is read each time, since prlimit can change it while we run. */
unsigned gate_capacity(const struct gate *gate)
{
	struct rlimit files = { 0 };

	getrlimit(RLIMIT_NOFILE, &files);
	if (files.rlim_cur < OWN_FILES + SHARES * LEAST_CAPACITY)
		return LEAST_CAPACITY;
	return MIN((files.rlim_cur - OWN_FILES) / SHARES, gate->most);
}

static struct guest *longer_waited_for(struct guest *known, struct guest *other)
{
	return known && known->waiting_since <= other->waiting_since ? known : other;
}

/*
 * Those that have asked for nothing give way first, since they lose nothing. But while they are few
 * they may be good clients that have only just come, and then one that does not read gives way.
 */
static struct guest *choose_who_leaves(const struct gate *gate)
{
	struct guest *guest, *silent = NULL, *stalled = NULL;
	unsigned silent_count = 0;

	TAILQ_FOREACH(guest, &gate->guests, link) {
		if (!guest->asked) {
			silent = longer_waited_for(silent, guest);
			silent_count++;
		} else if (evbuffer_get_length(bufferevent_get_output(guest->stream))) {
			stalled = longer_waited_for(stalled, guest);
		}
	}
	if (stalled && silent_count <= 1 + gate->count / 8)
		return stalled;
	return silent;
}

static void on_deadline(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	struct guest *guest = context;

	guest->gate->dismiss(guest);
}

static void on_output(UNUSED struct evbuffer *output, const struct evbuffer_cb_info *change,
		      void *context)
{
	struct guest *guest = context;

	if (change->n_deleted || !change->orig_size)
		guest->waiting_since = clock_read(CLOCK_MONOTONIC);
}

void gate_admit(struct gate *gate, struct guest *guest, struct bufferevent *stream)
{
	*guest = (struct guest){
		.gate = gate,
		.stream = stream,
		.deadline = evtimer_new(bufferevent_get_base(stream), on_deadline, guest),
		.output_watch = evbuffer_add_cb(bufferevent_get_output(stream), on_output, guest),
	};
	if (!guest->deadline || !guest->output_watch)
		abort();
	TAILQ_INSERT_TAIL(&gate->guests, guest, link);
	gate->count++;
	guest_await_request(guest);

	/* One at a time, so that a request that has come is read before a crowd can displace it. */
	evconnlistener_disable(gate->listener);
	event_active(gate->resume, EV_TIMEOUT, 0);

	struct guest *leaver;

	while (gate->count > gate_capacity(gate) && (leaver = choose_who_leaves(gate)))
		gate->dismiss(leaver);
}

struct guest *gate_find(const struct gate *gate, const struct bufferevent *stream)
{
	struct guest *guest = TAILQ_FIRST(&gate->guests);

	while (guest->stream != stream)
		guest = TAILQ_NEXT(guest, link);
	return guest;
}

void guest_has_asked(struct guest *guest)
{
	guest->asked = true;
	event_del(guest->deadline);
}

void guest_await_request(struct guest *guest)
{
	guest->asked = false;
	guest->waiting_since = clock_read(CLOCK_MONOTONIC);
	evtimer_add(guest->deadline, &(struct timeval){ .tv_sec = REQUEST_SECONDS });
}

void guest_dismiss_soon(struct guest *guest)
{
	event_active(guest->deadline, EV_TIMEOUT, 0);
}

void guest_leave(struct guest *guest)
{
	TAILQ_REMOVE(&guest->gate->guests, guest, link);
	guest->gate->count--;
	evbuffer_remove_cb_entry(bufferevent_get_output(guest->stream), guest->output_watch);
	event_free(guest->deadline);
}
