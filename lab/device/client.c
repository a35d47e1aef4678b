#include "lab/device/client.h"

#include <errno.h>

#include "lab/device/wire.h"

#define CALL_PATIENCE (5 * SECOND)

enum {
	MAX_UNREAD = 200000
};

struct lab_client {
	struct lab *lab;
	uint32_t port, qpn;
	VEC(struct lab_packet *) inbox;
	uint32_t read; /* how many of the inbox have been */
	struct lab_packet *last;
	struct mad_packet view; /* of 'last' */
	LIST_ENTRY(lab_client) link;
};

struct lab_client *lab_client_open(struct lab *lab, uint32_t port, uint32_t qpn)
{
	struct lab_client *client = xmalloc(sizeof(*client));

	*client = (struct lab_client){ .lab = lab, .port = port, .qpn = qpn };
	LIST_INSERT_HEAD(&lab->ports[port].clients, client, link);
	return client;
}

void lab_client_close(struct lab_client *client)
{
	for (uint32_t i = client->read; i < client->inbox.count; i++)
		free(client->inbox.at[i]);
	LIST_REMOVE(client, link);
	vec_free(&client->inbox);
	free(client->last);
	free(client);
}

bool lab_client_take(struct lab_packet *packet)
{
	struct lab *lab = packet->event.lab;
	struct lab_port *port = &lab->ports[fabric_end_port(&lab->fabric, packet->event.subject)];
	struct lab_client *client;

	if (!packet->qpn && !mad_is_response(packet->mad))
		return false;
	LIST_FOREACH(client, &port->clients, link) {
		if (client->qpn == MAX(packet->qpn, 1) &&
		    client->inbox.count - client->read < MAX_UNREAD) {
			vec_push(&client->inbox, packet);
			return true;
		}
	}
	return false;
}

struct mad_address lab_client_sa_address(const struct lab_client *client)
{
	const struct lab *lab = client->lab;
	const struct lab_settings *set = &lab->ports[client->port].set;
	struct mad_address address = { .qpn = 1, .lid = set->sm_lid, .sl = set->sm_sl };

	for (unsigned index = lab_port_pkey_capacity(lab, client->port); index--;)
		if ((lab_pkey(lab, client->port, index) & ~FULL_MEMBER) == DEFAULT_PARTITION)
			address.pkey_index = index;
	return address;
}

int lab_client_send(struct lab_client *client, const struct mad_address *address, const void *mad,
		    size_t length)
{
	if (!mad_is_sendable(mad, length, port_number(client->lab, client->port)))
		return EINVAL;

	struct lab_packet *packet = lab_packet_create(mad, length);
	struct mad_address to = address ? *address : lab_client_sa_address(client);

	if (!address && packet->mad[AT_CLASS] == CLASS_DIRECTED)
		to.lid = PERMISSIVE_LID;
	lab_packet_send(client->lab, client->port, client->qpn, &to, packet, 0);
	return 0;
}

/* Takes an unread packet out of the inbox, and keeps the order of the others. */
static const struct mad_packet *take(struct lab_client *client, uint32_t index)
{
	struct lab_packet **unread = client->inbox.at + client->read;

	free(client->last);
	client->last = client->inbox.at[index];
	client->view = lab_packet_view(client->last);
	memmove(unread + 1, unread, (index - client->read) * sizeof(*unread));
	if (++client->read == client->inbox.count)
		client->read = client->inbox.count = 0;
	return &client->view;
}

const struct mad_packet *lab_client_receive(struct lab_client *client, usec_t patience)
{
	usec_t deadline = client->lab->now + patience;

	while (!client->inbox.count)
		if (!lab_step(client->lab, deadline))
			return NULL;
	return take(client, client->read);
}

const struct mad_packet *lab_client_call(struct lab_client *client,
					 const struct mad_address *address, const void *mad,
					 size_t length)
{
	usec_t deadline = client->lab->now + CALL_PATIENCE;
	uint32_t next = client->inbox.count;

	if (lab_client_send(client, address, mad, length))
		return NULL;

	uint64_t tid = get_be64((const uint8_t *)mad + AT_TID);

	while (lab_step(client->lab, deadline)) {
		for (; next < client->inbox.count; next++) {
			const uint8_t *reply = client->inbox.at[next]->mad;

			if (mad_is_response(reply) && get_be64(reply + AT_TID) == tid)
				return take(client, next);
		}
	}
	return NULL;
}
