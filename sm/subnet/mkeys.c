#include <endian.h>
#include <sodium.h>

#include "sm/manager.h"
#include "sm/program/port_info.h"
#include "sm/state/secrets.h"

enum {
	HIDDEN_FROM_GETS = 1
};

/* SipHash-2-4 of a number. It and the result are little-endian. */
static uint64_t siphash(const uint8_t *key, uint64_t number)
{
	uint64_t message = htole64(number), hash;

	crypto_shorthash_siphash24((uint8_t *)&hash, (const uint8_t *)&message, sizeof(message),
				   key);
	return le64toh(hash);
}

static uint64_t derive(const struct m_key_source *source, uint64_t guid)
{
	if (source->fixed)
		return get_be64(source->secret);

	const uint8_t *second_half = source->secret + crypto_shorthash_siphash24_KEYBYTES;
	uint64_t key = siphash(second_half, siphash(source->secret, guid));

	return key ? key : 1;
}

/* 0 for no protection. */
static uint64_t wanted_key(struct manager *m, const struct config *config, uint32_t port)
{
	return config->m_keys.count ? derive(&config->m_keys.at[0], port_at(m, port)->guid) : 0;
}

void mkey_apply(struct manager *m, const struct config *config, uint32_t port, uint8_t *info)
{
	uint64_t key = wanted_key(m, config, port);

	wire_set64(info, IB_PORT_MKEY_F, key);
	wire_set(info, IB_PORT_MKEY_PROT_BITS_F, key ? HIDDEN_FROM_GETS : 0);
	wire_set(info, IB_PORT_MKEY_LEASE_F, key ? config->m_key_lease / SECOND : 0);
}

/* An unknown node's key cannot be derived, but one that hides from Gets may have a fixed key. */
static uint64_t guess_for_stranger(const struct config *config, unsigned attempt)
{
	uint64_t fixed[MAX_SECRETS];
	unsigned count = 0;

	vec_foreach(source, &config->m_keys)
		if (source->fixed && derive(source, 0) && count < MAX_SECRETS)
			fixed[count++] = derive(source, 0);
	return count ? fixed[attempt % count] : 0;
}

uint64_t mkey_to_send(struct manager *m, uint32_t port, bool beyond, unsigned attempt)
{
	const struct keyring *ring = &m->keyring;

	if (port == NONE || (beyond && port_at(m, port)->peer == NONE))
		return guess_for_stranger(m->sm.config, attempt);

	uint32_t end = fabric_end_port(live_fabric(m), beyond ? port_at(m, port)->peer : port);
	const struct port_key *key = &port_work(m, end)->key;

	/* A port with no key takes any, and may be getting ours from an SMP just ahead. */
	if (key->known)
		return key->value ? key->value : wanted_key(m, m->sm.config, end);
	if (!ring->sources.count)
		return 0;
	return derive(&ring->sources.at[key->guesses % ring->sources.count], port_at(m, end)->guid);
}

void mkey_note_silence(struct manager *m, uint32_t port)
{
	struct port_key *key = &port_work(m, port)->key;
	uint32_t count = m->keyring.sources.count;

	for (uint32_t step = 1; !key->known && step <= count; step++) {
		if (m->keyring.sources.at[(key->guesses + step) % count].fixed) {
			key->guesses = (key->guesses + step) % count;
			return;
		}
	}
}

/* Only a Set starts the lease. If it succeeds after all, the port has the key that we want. */
static void knock(struct manager *m, uint32_t port, const uint8_t *info)
{
	struct mad_request request = port_info_set_request(m, port, info);

	mkey_apply(m, m->sm.config, port, request.data);
	request.priority = PRIORITY_BACKGROUND;
	if (manager_now(m) < state_usable_at(m->state, &secrets_document))
		return; /* the secret is not stored yet, and a locked port is tried again */
	if (mastership_may_write(m) && wire_get(info, IB_PORT_LID_F) &&
	    wire_get(info, IB_PORT_SMLID_F))
		sm_submit(&m->sm, &m->keyring.knocker, &request);
}

static void knocked(struct mad_client *client, const struct mad_request *request,
		    const struct mad_reply *reply)
{
	struct manager *m = container_of(client, struct manager, keyring.knocker);

	if (reply->outcome != MAD_LOST && reach_possible(m, request->port))
		discover_port(m, request->port, PROMPTLY);
}

static void lock_out(struct manager *m, uint32_t port, const uint8_t *info)
{
	uint32_t lease = wire_get(info, IB_PORT_MKEY_LEASE_F);

	if (!port_work(m, port)->key.locked)
		converge_abandon(m);
	port_work(m, port)->key = (struct port_key){ .locked = true };
	ports_revoke(m, port);
	knock(m, port, info);
	if (!trouble_count(m, port))
		return;
	trouble_report(m, port, TROUBLE_LOCKED, "%s has an M_Key that we do not know; %s",
		       port_name(m, port).text,
		       lease ? text_label("waiting for its lease of %u s to expire", lease).text
			     : "add it to m_key_file, or reset the device");
}

bool mkey_observe(struct manager *m, uint32_t port, const uint8_t *info)
{
	struct port_key *key = &port_work(m, port)->key;
	uint64_t shown = wire_get64(info, IB_PORT_MKEY_F);

	if (shown || !wire_get(info, IB_PORT_MKEY_PROT_BITS_F)) {
		if (key->locked && port_at(m, port)->number == 0)
			switch_scan(m, port_at(m, port)->node);
		if (key->locked)
			converge_request(m);
		*key = (struct port_key){ .value = shown, .known = true };
		if (port == m->sm.subnet.local_port)
			m->keyring.own = *key;
		return true;
	}
	key->guesses = key->known ? 0 : key->guesses + 1;
	key->known = false;
	if (key->guesses < m->keyring.sources.count)
		return false;
	lock_out(m, port, info);
	return true;
}

bool mkey_admits(struct manager *m, uint64_t key)
{
	const struct port_key *own = &m->keyring.own;

	/* Keys that have left the configuration open ports for us, but admit nobody. */
	if (own->known && (!own->value || own->value == key))
		return true;
	vec_foreach(source, &m->sm.config->m_keys)
		if (key == derive(source, m->mastership.guid))
			return true;
	return !m->sm.config->m_keys.count;
}

void mkey_configure(struct manager *m)
{
	const struct secrets *secrets = secrets_of(m->state);

	m->keyring.sources.count = 0;
	for (uint32_t i = 0; i < secrets_count(secrets); i++)
		vec_push(&m->keyring.sources, *secrets_at(secrets, i));
}

void mkey_init(struct manager *m)
{
	m->keyring.knocker.done = knocked;
}

void mkey_halt(struct manager *m)
{
	mad_engine_cancel(m->sm.engine, &m->keyring.knocker);
}

void mkey_free(struct manager *m)
{
	vec_free(&m->keyring.sources);
}
