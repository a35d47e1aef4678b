#include "sm/state/keyring.h"

#include <endian.h>
#include <sodium.h>

#include "mad/wire.h"
#include "qos/partitions.h"
#include "sm/state/isolation.h"
#include "sm/state/secrets.h"
#include "util/bytes.h"

enum {
	PROOF_OFFSET = 24, /* in SMInfo, whose own fields end at 21 */
};

/* Keyed BLAKE2b. Each use has a purpose of its own, so that none can stand in for another. */
static uint64_t derive(const struct m_key_source *source, const char *purpose, uint64_t number)
{
	struct label message = text_label("%s %" PRIu64, purpose, number);
	uint8_t hash[crypto_generichash_BYTES_MIN];

	crypto_generichash(hash, sizeof(hash), (const uint8_t *)message.text, strlen(message.text),
			   source->secret, SECRET_SIZE);
	return get_be64(hash);
}

static bool isolates(const struct config *config, const struct state *state)
{
	/* A new standby that has been given the secret, but no partitions, must find out first. */
	if (!config->partitions->configured && own_secret_of(state) &&
	    !state_ledger(state, &isolation_document)->seen.count)
		return true;
	return partitions_isolate(config->partitions) || isolation_is_lacking(state, config);
}

struct keyring keyring_for(const struct config *config, const struct state *state)
{
	struct keyring keyring = { .protects = config->protect && isolates(config, state),
				   .level = config->m_key_protection,
				   .sm_key = config->sm_key };

	vec_foreach(source, &config->m_keys)
		if (!source->fixed || !keyring.protects)
			keyring.sources[keyring.count++] = *source;
	if (keyring.protects && !keyring.count && own_secret_of(state))
		keyring.sources[keyring.count++] = *own_secret_of(state);
	if (keyring.level == NONE)
		keyring.level = keyring.protects ? LEVEL_REFUSES_READS : LEVEL_HIDES_KEY;
	keyring.is_guarded = keyring.protects && keyring.count && isolation_of(state).is_protected;
	if (keyring.is_guarded && !config->has_sm_key)
		keyring.sm_key = derive(keyring.sources, "ibsm SM_Key", 0);
	return keyring;
}

bool keyrings_are_alike(const struct keyring *a, const struct keyring *b)
{
	if (a->count != b->count ||
	    memcmp(a->sources, b->sources, a->count * sizeof(*a->sources)) != 0)
		return false;
	return a->level == b->level && a->protects == b->protects && a->is_guarded == b->is_guarded;
}

/* SipHash-2-4 of a number. It and the result are little-endian. */
static uint64_t siphash(const uint8_t *key, uint64_t number)
{
	uint64_t message = htole64(number), hash;

	crypto_shorthash_siphash24((uint8_t *)&hash, (const uint8_t *)&message, sizeof(message),
				   key);
	return le64toh(hash);
}

uint64_t keyring_m_key(const struct m_key_source *source, uint64_t guid)
{
	if (source->fixed)
		return get_be64(source->secret);

	const uint8_t *second_half = source->secret + crypto_shorthash_siphash24_KEYBYTES;
	uint64_t key = siphash(second_half, siphash(source->secret, guid));

	return key ? key : 1;
}

bool keyring_opens(const struct keyring *keyring, uint64_t guid, uint64_t m_key)
{
	for (uint32_t i = 0; i < keyring->count; i++)
		if (m_key == keyring_m_key(&keyring->sources[i], guid))
			return true;
	return false;
}

/* It covers the sm_key of the file, as the key of a link between managers does. */
static uint64_t proof_for(const struct config *config, const struct m_key_source *source,
			  const uint8_t *sm_info)
{
	return derive(source, text_label("ibsm proof %" PRIu64, config->sm_key).text,
		      wire_get64(sm_info, IB_SMINFO_GUID_F));
}

/* A master that has ended the protection still proves itself to standbys that have not. */
void keyring_sign(const struct config *config, const struct state *state, uint8_t *sm_info)
{
	const struct secrets *secrets = secrets_of(state);

	wire_set64(sm_info, IB_SMINFO_KEY_F, config->keyring.sm_key);
	for (uint32_t i = 0; i < secrets_count(secrets); i++) {
		if (!secrets_at(secrets, i)->fixed) {
			put_be64(sm_info + PROOF_OFFSET,
				 proof_for(config, secrets_at(secrets, i), sm_info));
			return;
		}
	}
}

bool keyring_trusts(const struct config *config, const uint8_t *sm_info)
{
	const struct keyring *keyring = &config->keyring;
	bool has_our_key = wire_get64(sm_info, IB_SMINFO_KEY_F) == keyring->sm_key;

	if (config->has_sm_key && !has_our_key)
		return false;
	for (uint32_t i = 0; i < keyring->count; i++)
		if (!keyring->sources[i].fixed &&
		    get_be64(sm_info + PROOF_OFFSET) ==
			    proof_for(config, &keyring->sources[i], sm_info))
			return true;
	return has_our_key && !keyring->is_guarded;
}

void keyring_unsign(uint8_t *sm_info)
{
	wire_set64(sm_info, IB_SMINFO_KEY_F, 0);
	put_be64(sm_info + PROOF_OFFSET, 0);
}
