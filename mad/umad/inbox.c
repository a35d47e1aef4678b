#include "mad/umad/inbox.h"

#include <pthread.h>
#include <stdalign.h>
#include <sys/queue.h>

#include "mad/wire.h"
#include "util/doorbell.h"

/* In the order served. */
enum queue_kind {
	QUEUE_REPLIES,
	QUEUE_MANAGERS,
	QUEUE_TRAPS,
	QUEUE_SA,
	QUEUE_COUNT
};

enum {
	TURN = 128, /* from each queue: more than the widest window of SMPs */
	LID_COUNT = UINT16_MAX + 1,
};

struct letter {
	STAILQ_ENTRY(letter) link;
	struct mad_packet packet;
	alignas(8) uint8_t mad[];
};

STAILQ_HEAD(letters, letter);

struct queue {
	struct letters letters;
	uint32_t load;
	uint16_t load_by_lid[LID_COUNT];
};

struct inbox {
	int doorbell;
	pthread_mutex_t lock; /* over all that follows */
	bool rung;
	uint32_t shed;
	struct queue queues[QUEUE_COUNT];
};

struct inbox *inbox_create(void)
{
	struct inbox *inbox = xcalloc(1, sizeof(*inbox));

	inbox->doorbell = doorbell_create();
	pthread_mutex_init(&inbox->lock, NULL);
	for (int kind = 0; kind < QUEUE_COUNT; kind++)
		STAILQ_INIT(&inbox->queues[kind].letters);
	return inbox;
}

/* Frees the letters, after passing them to the transport's user if there is one. */
static void consume(struct letters *letters, struct transport *transport)
{
	for (struct letter *letter = STAILQ_FIRST(letters), *next; letter; letter = next) {
		next = STAILQ_NEXT(letter, link);
		if (transport && transport->receive)
			transport->receive(transport->context, &letter->packet);
		free(letter);
	}
}

void inbox_destroy(struct inbox *inbox)
{
	for (int kind = 0; kind < QUEUE_COUNT; kind++)
		consume(&inbox->queues[kind].letters, NULL);
	pthread_mutex_destroy(&inbox->lock);
	close(inbox->doorbell);
	free(inbox);
}

int inbox_fd(const struct inbox *inbox)
{
	return inbox->doorbell;
}

static enum queue_kind queue_of(const struct mad_packet *packet)
{
	const struct umad_hdr *header = (const void *)packet->mad;

	if (header->mgmt_class == UMAD_CLASS_SUBN_ADM)
		return QUEUE_SA;
	if (packet->expired || header->method & UMAD_METHOD_RESP_MASK)
		return QUEUE_REPLIES;
	return header->method == UMAD_METHOD_TRAP ? QUEUE_TRAPS : QUEUE_MANAGERS;
}

static uint32_t load_of(const struct letter *letter)
{
	return DIV_ROUND_UP(letter->packet.length, MAD_SIZE);
}

/* A short MAD is padded with zeros, so that no decoder can read past it. */
static struct letter *letter_create(const struct mad_packet *packet)
{
	size_t length = MIN(packet->length, INBOX_MAX_LENGTH), room = MAX(length, MAD_SIZE);
	struct letter *letter = xmalloc(sizeof(*letter) + room);

	memcpy(letter->mad, packet->mad, length);
	memset(letter->mad + length, 0, room - length);
	letter->packet = *packet;
	letter->packet.mad = letter->mad;
	letter->packet.length = length;
	return letter;
}

static bool queue_add(struct queue *queue, struct letter *letter)
{
	uint16_t *host_load = &queue->load_by_lid[letter->packet.address.lid];
	uint32_t load = load_of(letter);

	if (queue->load + load > INBOX_QUEUE_LIMIT || *host_load + load > INBOX_HOST_LIMIT)
		return false;
	queue->load += load;
	*host_load += load;
	STAILQ_INSERT_TAIL(&queue->letters, letter, link);
	return true;
}

/* Moves a turn's worth to 'taken'. Returns whether any are left. */
static bool queue_take(struct queue *queue, struct letters *taken)
{
	for (int count = 0; count < TURN && queue->load; count++) {
		struct letter *letter = STAILQ_FIRST(&queue->letters);

		STAILQ_REMOVE_HEAD(&queue->letters, link);
		STAILQ_INSERT_TAIL(taken, letter, link);
		queue->load -= load_of(letter);
		queue->load_by_lid[letter->packet.address.lid] -= load_of(letter);
	}
	return queue->load;
}

void inbox_put(struct inbox *inbox, const struct mad_packet *packet)
{
	struct letter *letter = letter_create(packet);

	pthread_mutex_lock(&inbox->lock);
	if (!queue_add(&inbox->queues[queue_of(packet)], letter)) {
		inbox->shed++;
		free(letter);
	}
	pthread_mutex_unlock(&inbox->lock);
}

void inbox_wake(struct inbox *inbox)
{
	pthread_mutex_lock(&inbox->lock);

	bool rung = inbox->rung;

	inbox->rung = true;
	pthread_mutex_unlock(&inbox->lock);
	if (!rung)
		doorbell_ring(inbox->doorbell);
}

uint32_t inbox_deliver(struct inbox *inbox, struct transport *transport)
{
	struct letters taken = STAILQ_HEAD_INITIALIZER(taken);
	bool more = false;

	doorbell_answer(inbox->doorbell);
	pthread_mutex_lock(&inbox->lock);
	for (int kind = 0; kind < QUEUE_COUNT; kind++)
		more |= queue_take(&inbox->queues[kind], &taken);

	uint32_t shed = inbox->shed;

	inbox->shed = 0;
	inbox->rung = more;
	pthread_mutex_unlock(&inbox->lock);
	if (more)
		doorbell_ring(inbox->doorbell);
	consume(&taken, transport);
	return shed;
}
