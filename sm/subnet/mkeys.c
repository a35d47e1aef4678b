#include "sm/subnet/mkeys.h"

#include <endian.h>
#include <sodium.h>

#include "sm/state/secrets.h"

enum {
	HIDDEN_FROM_GETS = 1 /* the protection level */
};

struct port_key {
	uint64_t value;
	uint8_t knowledge; /* enum mkey_knowledge */
	uint8_t guesses;
};

struct mkeys {
	const struct core *core;
	VEC(struct m_key_source) sources; /* those configured, then those used before */
	VEC(struct port_key) ports;	  /* by port index */
	struct port_key own;		  /* of our port, as last seen in any discovery */
};

struct mkeys *mkeys_create(const struct core *core)
{
	struct mkeys *mkeys = xcalloc(1, sizeof(*mkeys));

	mkeys->core = core;
	return mkeys;
}

void mkeys_clear(struct mkeys *mkeys)
{
	vec_free(&mkeys->ports);
}

void mkeys_destroy(struct mkeys *mkeys)
{
	mkeys_clear(mkeys);
	vec_free(&mkeys->sources);
	free(mkeys);
}

void mkeys_configure(struct mkeys *mkeys)
{
	const struct secrets *secrets = secrets_of(mkeys->core->state);

	mkeys->sources.count = 0;
	for (uint32_t i = 0; i < secrets_count(secrets); i++)
		vec_push(&mkeys->sources, *secrets_at(secrets, i));
}

bool mkeys_in_use(const struct mkeys *mkeys)
{
	return mkeys->sources.count;
}

static struct port_key *key_of(struct mkeys *mkeys, uint32_t port)
{
	vec_extend(&mkeys->ports, port_count(mkeys->core));
	return &mkeys->ports.at[port];
}

enum mkey_knowledge mkeys_knowledge(struct mkeys *mkeys, uint32_t port)
{
	return key_of(mkeys, port)->knowledge;
}

uint64_t mkeys_held_by(struct mkeys *mkeys, uint32_t port)
{
	return key_of(mkeys, port)->value;
}

void mkeys_forget(struct mkeys *mkeys, uint32_t port)
{
	*key_of(mkeys, port) = (struct port_key){ 0 };
}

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
static uint64_t wanted_key(const struct config *config, uint64_t guid)
{
	return config->m_keys.count ? derive(&config->m_keys.at[0], guid) : 0;
}

void mkeys_apply(const struct config *config, uint64_t guid, uint8_t *info)
{
	uint64_t key = wanted_key(config, guid);

	wire_set64(info, IB_PORT_MKEY_F, key);
	wire_set(info, IB_PORT_MKEY_PROT_BITS_F, key ? HIDDEN_FROM_GETS : 0);
	wire_set(info, IB_PORT_MKEY_LEASE_F, key ? config->m_key_lease / SECOND : 0);
}

/* An unknown node's key cannot be derived, but one that hides from Gets may have a fixed key. */
static uint64_t guess_for_unknown_node(const struct config *config, unsigned attempt)
{
	uint64_t fixed[MAX_SECRETS];
	unsigned count = 0;

	vec_foreach(source, &config->m_keys)
		if (source->fixed && derive(source, 0) && count < MAX_SECRETS)
			fixed[count++] = derive(source, 0);
	return count ? fixed[attempt % count] : 0;
}

uint64_t mkeys_to_send(struct mkeys *mkeys, uint32_t port, bool beyond, unsigned attempt)
{
	const struct core *core = mkeys->core;

	if (port != NONE && beyond)
		port = peer_of(core, port);
	if (port == NONE)
		return guess_for_unknown_node(core->config, attempt);

	uint32_t end = end_port_of(core, port);
	uint64_t guid = port_at(core, end)->guid;
	const struct port_key *key = key_of(mkeys, end);

	/* A port with no key takes any, and may be getting ours from an SMP just ahead. */
	if (key->knowledge == MKEY_KNOWN)
		return key->value ? key->value : wanted_key(core->config, guid);
	if (!mkeys->sources.count)
		return 0;
	return derive(&mkeys->sources.at[key->guesses % mkeys->sources.count], guid);
}

/* Only a fixed key can be another manager's, so the next guess is the next of those. */
void mkeys_note_silence(struct mkeys *mkeys, uint32_t port)
{
	struct port_key *key = key_of(mkeys, port);
	uint32_t count = mkeys->sources.count;

	if (key->knowledge == MKEY_KNOWN)
		return;
	for (uint32_t step = 1; step <= count; step++) {
		uint32_t guess = (key->guesses + step) % count;

		if (mkeys->sources.at[guess].fixed) {
			key->guesses = guess;
			return;
		}
	}
}

enum mkey_knowledge mkeys_observe(struct mkeys *mkeys, uint32_t port, const uint8_t *info)
{
	struct port_key *key = key_of(mkeys, port);
	uint64_t shown = wire_get64(info, IB_PORT_MKEY_F);
	bool is_hidden = !shown && wire_get(info, IB_PORT_MKEY_PROT_BITS_F);

	if (!is_hidden) {
		*key = (struct port_key){ .value = shown, .knowledge = MKEY_KNOWN };
		if (port == own_port(mkeys->core))
			mkeys->own = *key;
		return MKEY_KNOWN;
	}
	if (key->knowledge == MKEY_KNOWN)
		*key = (struct port_key){ .knowledge = MKEY_GUESSING }; /* it has been changed */
	else
		key->guesses++;
	if (key->guesses < mkeys->sources.count)
		return MKEY_GUESSING; /* a locked port stays so while the keys are tried again */
	*key = (struct port_key){ .knowledge = MKEY_LOCKED };
	return MKEY_LOCKED;
}

bool mkeys_admit(const struct mkeys *mkeys, uint64_t guid, uint64_t key)
{
	const struct config *config = mkeys->core->config;
	const struct port_key *own = &mkeys->own;

	if (own->knowledge == MKEY_KNOWN && (!own->value || own->value == key))
		return true;
	/* Keys that have left the configuration open ports for us, but admit nobody. */
	vec_foreach(source, &config->m_keys)
		if (key == derive(source, guid))
			return true;
	return !config->m_keys.count;
}
