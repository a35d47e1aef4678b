#include "sm/replication/packet.h"

#include <sodium.h>

#include "sm/replication/mark.h"
#include "util/bytes.h"

/* Offsets in the MAD. */
enum {
	ATTRIBUTE = offsetof(struct umad_hdr, attr_id),
	LINK_ID = offsetof(struct umad_hdr, attr_mod),

	GREETING_VERSION = MAD_HEADER_SIZE,
	GREETING_CALLER = GREETING_VERSION + 8,
	GREETING_CALLEE = GREETING_CALLER + 8,
	GREETING_CALLER_NONCE = GREETING_CALLEE + 8,
	GREETING_CALLEE_NONCE = GREETING_CALLER_NONCE + NONCE_SIZE,
	GREETING_TAG = GREETING_CALLEE_NONCE + NONCE_SIZE,

	SEGMENT_COUNTER = MAD_HEADER_SIZE,
	SEGMENT_CIPHER = SEGMENT_COUNTER + 8,

	PACKET_END = 224, /* ibsim garbles the rest of a MAD, so nothing is put there */
};

/* Offsets in what is encrypted. */
enum {
	PLAIN_NUMBER = 0,
	PLAIN_EXPECTED = 4,
	PLAIN_WANTS_ANSWER = 8,
	PLAIN_LENGTH = 9,
	PLAIN_BYTES = 10,
	PLAIN_SIZE = PLAIN_BYTES + SEGMENT_SIZE,
};

static_assert(SEGMENT_CIPHER + PLAIN_SIZE + crypto_aead_chacha20poly1305_ABYTES == PACKET_END,
	      "a segment fills its packet");

/* Keyed BLAKE2b. Each use has a purpose of its own, so that none can stand in for another. */
static struct link_key derive(const uint8_t *key, const char *purpose, const void *data,
			      size_t length)
{
	crypto_generichash_state state;
	struct link_key derived;

	crypto_generichash_init(&state, key, KEY_SIZE, KEY_SIZE);
	crypto_generichash_update(&state, (const uint8_t *)purpose, strlen(purpose) + 1);
	crypto_generichash_update(&state, data, length);
	crypto_generichash_final(&state, derived.bytes, KEY_SIZE);
	return derived;
}

uint32_t packet_key_count(const struct config *config)
{
	return config->keyring.protects ? config->keyring.count : MAX(config->keyring.count, 1);
}

struct link_key packet_key(const struct config *config, uint32_t index)
{
	static const uint8_t no_secret[SECRET_SIZE];
	uint8_t sm_key[8];

	put_be64(sm_key, config->sm_key);
	return derive(config->keyring.count ? config->keyring.sources[index].secret : no_secret,
		      "ibsm replication", sm_key, sizeof(sm_key));
}

static void start_mad(uint8_t *mad, enum packet_kind kind, uint32_t link_id)
{
	struct umad_hdr header = { .base_version = UMAD_BASE_VERSION,
				   .mgmt_class = REPLICATION_CLASS,
				   .class_version = 1,
				   .method = UMAD_METHOD_SEND };

	memset(mad, 0, MAD_SIZE);
	memcpy(mad, &header, sizeof(header));
	put_be16(mad + ATTRIBUTE, kind);
	put_be32(mad + LINK_ID, link_id);
}

enum packet_kind packet_kind(const uint8_t *mad)
{
	return get_be16(mad + ATTRIBUTE);
}

uint32_t packet_link_id(const uint8_t *mad)
{
	return get_be32(mad + LINK_ID);
}

static struct link_key tag_of(const uint8_t *mad, const struct link_key *key, const char *purpose)
{
	return derive(key->bytes, purpose, mad + ATTRIBUTE, GREETING_TAG - ATTRIBUTE);
}

void packet_write_greeting(uint8_t *mad, enum packet_kind kind, const struct greeting *greeting,
			   const struct link_key *key)
{
	start_mad(mad, kind, greeting->link_id);
	mad[GREETING_VERSION] = PROTOCOL_VERSION;
	put_be64(mad + GREETING_CALLER, greeting->caller);
	put_be64(mad + GREETING_CALLEE, greeting->callee);
	memcpy(mad + GREETING_CALLER_NONCE, greeting->caller_nonce, NONCE_SIZE);
	memcpy(mad + GREETING_CALLEE_NONCE, greeting->callee_nonce, NONCE_SIZE);

	struct link_key tag = tag_of(mad, key, "greeting");

	memcpy(mad + GREETING_TAG, tag.bytes, KEY_SIZE);
}

bool packet_read_greeting(const uint8_t *mad, const struct link_key *key, struct greeting *greeting)
{
	struct link_key tag = tag_of(mad, key, "greeting");

	if (sodium_memcmp(tag.bytes, mad + GREETING_TAG, KEY_SIZE) ||
	    mad[GREETING_VERSION] != PROTOCOL_VERSION)
		return false;
	greeting->link_id = packet_link_id(mad);
	greeting->caller = get_be64(mad + GREETING_CALLER);
	greeting->callee = get_be64(mad + GREETING_CALLEE);
	memcpy(greeting->caller_nonce, mad + GREETING_CALLER_NONCE, NONCE_SIZE);
	memcpy(greeting->callee_nonce, mad + GREETING_CALLEE_NONCE, NONCE_SIZE);
	return true;
}

struct link_key packet_link_key(const struct link_key *key, const struct greeting *greeting,
				bool from_caller)
{
	uint8_t welcome[MAD_SIZE];

	packet_write_greeting(welcome, PACKET_WELCOME, greeting, key);
	return tag_of(welcome, key, from_caller ? "from caller" : "to caller");
}

void packet_write_segment(uint8_t *mad, uint32_t link_id, uint64_t counter,
			  const struct segment *segment, const struct link_key *key)
{
	uint8_t plain[PLAIN_SIZE] = { 0 };

	put_be32(plain + PLAIN_NUMBER, segment->number);
	put_be32(plain + PLAIN_EXPECTED, segment->expected);
	plain[PLAIN_WANTS_ANSWER] = segment->wants_answer;
	plain[PLAIN_LENGTH] = segment->length;
	memcpy(plain + PLAIN_BYTES, segment->bytes, segment->length);
	start_mad(mad, PACKET_SEGMENT, link_id);
	put_be64(mad + SEGMENT_COUNTER, counter);
	crypto_aead_chacha20poly1305_encrypt(mad + SEGMENT_CIPHER, NULL, plain, sizeof(plain), NULL,
					     0, NULL, mad + SEGMENT_COUNTER, key->bytes);
}

bool packet_read_segment(const uint8_t *mad, const struct link_key *key, uint64_t *counter,
			 struct segment *segment)
{
	uint8_t plain[PLAIN_SIZE];

	if (crypto_aead_chacha20poly1305_decrypt(plain, NULL, NULL, mad + SEGMENT_CIPHER,
						 PACKET_END - SEGMENT_CIPHER, NULL, 0,
						 mad + SEGMENT_COUNTER, key->bytes) ||
	    plain[PLAIN_LENGTH] > SEGMENT_SIZE)
		return false;
	*counter = get_be64(mad + SEGMENT_COUNTER);
	segment->number = get_be32(plain + PLAIN_NUMBER);
	segment->expected = get_be32(plain + PLAIN_EXPECTED);
	segment->wants_answer = plain[PLAIN_WANTS_ANSWER];
	segment->length = plain[PLAIN_LENGTH];
	memcpy(segment->bytes, plain + PLAIN_BYTES, SEGMENT_SIZE);
	return true;
}
