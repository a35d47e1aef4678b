#include "lab/device/kernel.h"

#include <errno.h>

#include "lab/device/wire.h"

#define RMPP_ACK_TIMEOUT (2 * SECOND)

enum {
	RMPP_SEGMENT_DATA = LAB_MAD_SIZE - SA_HEADER_END,
	MAX_PENDING_SENDS = 1 << 16,
	MAX_AWAITED_SMPS = 128,
	MAX_AWAITED_SA_MADS = 16,
};

struct lab_umad_agent {
	struct lab_registration registration;
	uint32_t high_tid; /* 0 in a free slot */
	unsigned paced;	   /* its pending sends that count toward a limit, held back or not */
};

/* A send that awaits its response, or an RMPP transfer that is under way. */
struct pending {
	struct timer timer;
	struct lab_file *file;
	unsigned agent;
	struct mad_address to;
	uint64_t tid;
	struct lab_packet *packet;
	usec_t timeout; /* 0 for a transfer that awaits no response */
	unsigned retries;
	bool ends_quietly;
	unsigned limit; /* on its agent's sends at once; 0 if it is exempt */
	bool held_back;
	TAILQ_ENTRY(pending) link;
};

struct lab_file {
	struct lab *lab;
	uint32_t port;
	lab_deliver_fn *deliver;
	void *context;
	struct lab_umad_agent agents[LAB_MAX_AGENTS];
	TAILQ_HEAD(, pending) pending;
	unsigned pending_count;
	LIST_ENTRY(lab_file) link;
};

struct lab_file *lab_file_open(struct lab *lab, uint32_t port, lab_deliver_fn *deliver,
			       void *context)
{
	struct lab_file *file = xmalloc(sizeof(*file));

	*file = (struct lab_file){
		.lab = lab, .port = port, .deliver = deliver, .context = context
	};
	TAILQ_INIT(&file->pending);
	LIST_INSERT_HEAD(&lab->ports[port].files, file, link);
	return file;
}

static void withdraw(struct pending *send)
{
	timer_cancel(&send->file->lab->timers, &send->timer);
	TAILQ_REMOVE(&send->file->pending, send, link);
	send->file->pending_count--;
	send->file->agents[send->agent].paced -= send->limit > 0;
}

static void discard(struct pending *send)
{
	free(send->packet);
	free(send);
}

static bool is_registered(const struct lab_file *file, unsigned agent)
{
	return agent < LAB_MAX_AGENTS && file->agents[agent].high_tid;
}

int lab_file_unregister(struct lab_file *file, unsigned agent)
{
	if (!is_registered(file, agent))
		return EINVAL;
	for (struct pending *send = TAILQ_FIRST(&file->pending), *next; send; send = next) {
		next = TAILQ_NEXT(send, link);
		if (send->agent == agent) {
			withdraw(send);
			discard(send);
		}
	}
	file->agents[agent] = (struct lab_umad_agent){ 0 };
	return 0;
}

void lab_file_close(struct lab_file *file)
{
	for (unsigned agent = 0; agent < LAB_MAX_AGENTS; agent++)
		lab_file_unregister(file, agent);
	LIST_REMOVE(file, link);
	free(file);
}

/* The file of the agent that has any of these methods, or NULL. */
static struct lab_file *find_owner(struct lab *lab, uint32_t port,
				   const struct lab_registration *wanted, unsigned *agent)
{
	struct lab_file *file;

	LIST_FOREACH(file, &lab->ports[port].files, link) {
		for (*agent = 0; *agent < LAB_MAX_AGENTS; ++*agent) {
			const struct lab_registration *has = &file->agents[*agent].registration;

			if (has->class == wanted->class && has->version == wanted->version &&
			    (has->methods[0] & wanted->methods[0] ||
			     has->methods[1] & wanted->methods[1]))
				return file;
		}
	}
	return NULL;
}

int lab_file_register(struct lab_file *file, const struct lab_registration *registration,
		      unsigned *agent)
{
	bool is_smp = registration->class == CLASS_SMP || registration->class == CLASS_DIRECTED;

	if (registration->qpn > 1 || (registration->class && registration->qpn == is_smp) ||
	    (registration->rmpp && (is_smp || registration->class == CLASS_PERFORMANCE)) ||
	    find_owner(file->lab, file->port, registration, agent))
		return EINVAL;
	for (*agent = 0; *agent < LAB_MAX_AGENTS; ++*agent) {
		if (!is_registered(file, *agent)) {
			file->agents[*agent] =
				(struct lab_umad_agent){ *registration, ++file->lab->last_tid, 0 };
			return 0;
		}
	}
	return ENOMEM;
}

static size_t segment_count(const struct lab_packet *packet)
{
	if (packet->length <= LAB_MAD_SIZE)
		return 1;
	return DIV_ROUND_UP(packet->length - SA_HEADER_END, RMPP_SEGMENT_DATA);
}

/* The receiver gets the whole message under the header of its first segment. */
static void fill_rmpp_header(struct lab_packet *packet)
{
	size_t segments = segment_count(packet);
	size_t repeated = (segments - 1) * (SA_HEADER_END - RMPP_HEADER_END);

	packet->mad[AT_RMPP_VERSION] = packet->mad[AT_RMPP_TYPE] = 1;
	packet->mad[AT_RMPP_FLAGS] = RMPP_ACTIVE | RMPP_FIRST | (segments == 1 ? RMPP_LAST : 0);
	put_be32(packet->mad + AT_RMPP_SEGMENT, 1);
	put_be32(packet->mad + AT_RMPP_LENGTH, packet->length - RMPP_HEADER_END + repeated);
}

static void transmit(struct pending *send)
{
	struct lab *lab = send->file->lab;
	const struct lab_packet *packet = send->packet;
	usec_t transfer = (segment_count(packet) - 1) * lab->options.hop_time;
	bool arrives = lab_packet_send(lab, send->file->port, 1, &send->to,
				       lab_packet_create(packet->mad, packet->length), transfer);
	usec_t wait = send->timeout;

	if (!wait) {
		send->ends_quietly = arrives;
		wait = arrives ? 0 : RMPP_ACK_TIMEOUT;
	}
	timer_set(&lab->timers, &send->timer, lab->now + transfer + wait);
}

/* Withdraws a send that is over, and lets the oldest one that it held back go. */
static void conclude(struct pending *ended)
{
	struct lab_file *file = ended->file;
	struct pending *send;

	withdraw(ended);
	if (!ended->limit || ended->held_back || file->agents[ended->agent].paced < ended->limit)
		return;
	TAILQ_FOREACH(send, &file->pending, link) {
		if (send->held_back && send->agent == ended->agent) {
			send->held_back = false;
			transmit(send);
			return;
		}
	}
}

static void time_out(struct timer *timer)
{
	struct pending *send = container_of(timer, struct pending, timer);
	struct mad_packet header = { send->to, send->packet->mad, COMMON_HEADER_SIZE, true };

	if (send->retries && !send->ends_quietly) {
		send->retries--;
		transmit(send);
		return;
	}
	conclude(send);
	if (!send->ends_quietly)
		send->file->deliver(send->file->context, send->agent, &header);
	discard(send);
}

/* The pending request, or the pending response to 'peer', with the class and TID of this MAD. */
static struct pending *find_pending(const struct lab_file *file, const uint8_t *mad,
				    const struct mad_address *peer)
{
	uint64_t tid = get_be64(mad + AT_TID);
	struct pending *send;

	TAILQ_FOREACH(send, &file->pending, link)
		if (send->tid == tid && send->packet->mad[AT_CLASS] == mad[AT_CLASS] &&
		    mad_is_response(send->packet->mad) == !!peer &&
		    (!peer || peer->lid == send->to.lid))
			return send;
	return NULL;
}

static unsigned limit_of(const struct pending *send)
{
	const uint8_t *mad = send->packet->mad;

	if (!send->timeout || send->ends_quietly)
		return 0;
	if (mad_is_smp(mad))
		return MAX_AWAITED_SMPS;
	return mad[AT_CLASS] == CLASS_SA && !mad_is_rmpp(mad) ? MAX_AWAITED_SA_MADS : 0;
}

static void start_pending(struct lab_file *file, const struct pending *model)
{
	struct pending *send = xmemdup(model, sizeof(*model));
	const uint8_t *mad = send->packet->mad;

	send->timer.fire = time_out;
	send->file = file;
	send->tid = get_be64(mad + AT_TID);
	/* The kernel handles these apart, and reports nothing if there is no answer. */
	send->ends_quietly = mad[AT_CLASS] == CLASS_DIRECTED && !mad[AT_HOP_COUNT] &&
			     get_be16(mad + AT_DR_SLID) == PERMISSIVE_LID;
	TAILQ_INSERT_TAIL(&file->pending, send, link);
	file->pending_count++;
	send->limit = limit_of(send);
	send->held_back = send->limit && ++file->agents[send->agent].paced > send->limit;
	if (!send->held_back)
		transmit(send);
}

int lab_file_send(struct lab_file *file, unsigned agent, const struct mad_packet *packet,
		  usec_t timeout, unsigned retries)
{
	if (!is_registered(file, agent) ||
	    !mad_is_sendable(packet->mad, packet->length, port_number(file->lab, file->port)) ||
	    (packet->length > LAB_MAD_SIZE && !file->agents[agent].registration.rmpp))
		return EINVAL;
	if (file->pending_count == MAX_PENDING_SENDS)
		return ENOMEM;

	struct lab_packet *copy = lab_packet_create(packet->mad, packet->length);
	bool is_response = mad_is_response(copy->mad);
	bool is_rmpp = mad_is_rmpp(copy->mad) && file->agents[agent].registration.rmpp;

	if (!is_response)
		put_be32(copy->mad + AT_TID, file->agents[agent].high_tid);
	if (find_pending(file, copy->mad, is_response ? &packet->address : NULL)) {
		free(copy);
		return EINVAL;
	}
	if (is_rmpp)
		fill_rmpp_header(copy);
	if (timeout || is_rmpp)
		start_pending(file, &(struct pending){ .agent = agent,
						       .to = packet->address,
						       .packet = copy,
						       .timeout = timeout,
						       .retries = retries });
	else
		lab_packet_send(file->lab, file->port, 1, &packet->address, copy, 0);
	return 0;
}

static struct lab_file *claim_response(struct lab *lab, uint32_t port,
				       const struct lab_packet *packet, unsigned *agent)
{
	struct lab_file *file;

	LIST_FOREACH(file, &lab->ports[port].files, link) {
		struct pending *send = find_pending(file, packet->mad, NULL);

		if (send && (!packet->qpn || send->to.has_grh == packet->from.has_grh)) {
			*agent = send->agent;
			conclude(send);
			discard(send);
			return file;
		}
	}
	return NULL;
}

static struct lab_file *claim_request(struct lab *lab, uint32_t port,
				      const struct lab_packet *packet, unsigned *agent)
{
	struct lab_registration wanted = { .class = packet->mad[AT_CLASS],
					   .version = packet->mad[AT_CLASS_VERSION] };

	bit_set(wanted.methods, packet->mad[AT_METHOD]);
	return find_owner(lab, port, &wanted, agent);
}

bool lab_kernel_take(struct lab_packet *packet)
{
	struct lab *lab = packet->event.lab;
	uint32_t port = fabric_end_port(&lab->fabric, packet->event.subject);
	struct mad_packet view = lab_packet_view(packet);
	unsigned agent;

	if (packet->qpn > 1 || packet->mad[AT_BASE_VERSION] != 1)
		return false;

	struct lab_file *file = (mad_is_response(packet->mad) ? claim_response : claim_request)(
		lab, port, packet, &agent);

	if (!file)
		return false;
	if (!file->agents[agent].registration.rmpp)
		view.length = LAB_MAD_SIZE;
	file->deliver(file->context, agent, &view);
	free(packet);
	return true;
}

static void set_is_sm(struct lab *lab, uint32_t port, bool is_sm)
{
	lab->ports[port].is_sm = is_sm;
	lab_trap_raise(lab, port, 144, NULL);
}

bool lab_issm_take(struct lab *lab, uint32_t port)
{
	if (lab->ports[port].is_sm)
		return false;
	set_is_sm(lab, port, true);
	return true;
}

void lab_issm_release(struct lab *lab, uint32_t port)
{
	set_is_sm(lab, port, false);
}
