#include "sm/subnet/mkeys.h"

#include "sm/state/keyring.h"
#include "sm/state/neighbours.h"
#include "sm/state/secrets.h"

#define LEASE_SLACK (10 * SECOND) /* for the next probe of each silent link */

struct port_key {
	uint64_t value;
	uint8_t knowledge; /* enum mkey_knowledge */
	uint8_t guesses;
	uint8_t turn; /* of the sources that are tried when the likely one meets silence */
	bool is_unveiled;
};

struct mkeys {
	const struct core *core;
	VEC(struct m_key_source) sources; /* those configured, then those used before */
	VEC(struct port_key) ports;	  /* by port index */
	struct port_key own;		  /* of our port, as last seen in any discovery */
	uint8_t first_turn;		  /* as a port's 'turn', for ours before we have read it */
	usec_t leases_end_at;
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

/* 0 for no protection. */
static uint64_t wanted_key(const struct config *config, uint64_t guid)
{
	return config->keyring.count ? keyring_m_key(config->keyring.sources, guid) : 0;
}

void mkeys_apply(struct mkeys *mkeys, const struct config *config, uint32_t port, uint8_t *info)
{
	uint64_t key = wanted_key(config, port_at(mkeys->core, port)->guid);
	unsigned level = config->keyring.level;

	if (key_of(mkeys, port)->is_unveiled)
		level = MIN(level, LEVEL_HIDES_KEY);
	wire_set64(info, IB_PORT_MKEY_F, key);
	wire_set(info, IB_PORT_MKEY_PROT_BITS_F, key ? level : 0);
	wire_set(info, IB_PORT_MKEY_LEASE_F, key ? config->m_key_lease / SECOND : 0);
}

/* An unknown node's key cannot be derived, but one that hides from Gets may have a fixed key. */
static uint64_t guess_for_unknown_node(const struct config *config, unsigned attempt)
{
	uint64_t fixed[MAX_M_KEYS];
	unsigned count = 0;

	vec_foreach(source, &config->m_keys)
		if (source->fixed && keyring_m_key(source, 0))
			fixed[count++] = keyring_m_key(source, 0);
	return count ? fixed[attempt % count] : 0;
}

/* At level 2 a wrong key meets silence. So every other attempt tries the other sources in turn. */
static uint64_t guess(const struct mkeys *mkeys, uint64_t guid, unsigned likely, uint8_t *turn,
		      unsigned attempt)
{
	uint32_t count = mkeys->sources.count;

	if (!count)
		return 0;
	if (attempt % 2 && count > 1)
		likely += 1 + (*turn)++ % (count - 1);
	return keyring_m_key(&mkeys->sources.at[likely % count], guid);
}

static uint64_t key_for_port(struct mkeys *mkeys, uint32_t port, unsigned attempt)
{
	const struct core *core = mkeys->core;
	uint32_t end = end_port_of(core, port);
	uint64_t guid = port_at(core, end)->guid, wanted = wanted_key(core->config, guid);
	struct port_key *key = key_of(mkeys, end);

	if (key->knowledge != MKEY_KNOWN)
		return guess(mkeys, guid, key->guesses, &key->turn, attempt);
	/* A port with no key takes any. Another may have had ours from a Set that seemed lost. */
	if (!key->value || (wanted && wanted != key->value && attempt % 2))
		return wanted;
	/* A standby's port gets its key from the master, which may have a new secret first. */
	if (end == own_port(core) && attempt % 2 && mkeys->sources.count > 1)
		return guess(mkeys, guid, 0, &key->turn, attempt);
	return key->value;
}

uint64_t mkeys_to_send(struct mkeys *mkeys, uint32_t port, bool beyond, unsigned attempt)
{
	const struct core *core = mkeys->core;

	if (port == NONE)
		return guess(mkeys, core->port_guid, 0, &mkeys->first_turn, attempt);
	if (!beyond)
		return key_for_port(mkeys, port, attempt);
	if (peer_of(core, port) != NONE)
		return key_for_port(mkeys, peer_of(core, port), attempt);

	uint64_t last = neighbours_find(core->state, live_fabric(core), port).guid;

	if (!last)
		return guess_for_unknown_node(core->config, attempt);
	return guess(mkeys, last, 0, &key_of(mkeys, port)->turn, attempt);
}

/* Only a fixed key can be another manager's, so the next guess is the next of those. */
void mkeys_note_silence(struct mkeys *mkeys, uint32_t port)
{
	struct port_key *key = key_of(mkeys, port);
	uint32_t count = mkeys->sources.count;

	if (key->knowledge == MKEY_KNOWN)
		return;
	for (uint32_t step = 1; step <= count; step++) {
		uint32_t next = (key->guesses + step) % count;

		if (mkeys->sources.at[next].fixed) {
			key->guesses = next;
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
		*key = (struct port_key){ .value = shown,
					  .knowledge = MKEY_KNOWN,
					  .is_unveiled = key->is_unveiled };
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
	const struct keyring *keyring = &mkeys->core->config->keyring;
	const struct port_key *own = &mkeys->own;

	/* Keys that have left the configuration open ports for us, but admit nobody. */
	if (keyring_opens(keyring, guid, key))
		return true;
	if (keyring->is_guarded)
		return false;
	if (own->knowledge == MKEY_KNOWN && (!own->value || own->value == key))
		return true;
	return !keyring->count;
}

void mkeys_record_neighbours(struct mkeys *mkeys)
{
	const struct core *core = mkeys->core;

	/* Even at level 1, since another manager may raise it. */
	if (mkeys_in_use(mkeys))
		neighbours_record(core->state, live_fabric(core));
}

void mkeys_unveil(struct mkeys *mkeys, uint32_t port, bool is_unveiled)
{
	key_of(mkeys, port)->is_unveiled = is_unveiled;
}

void mkeys_note_leases_started(struct mkeys *mkeys)
{
	mkeys->leases_end_at =
		core_now(mkeys->core) + mkeys->core->config->m_key_lease + LEASE_SLACK;
}

bool mkeys_leases_are_running(const struct mkeys *mkeys)
{
	return core_now(mkeys->core) < mkeys->leases_end_at;
}
