/*
 * The MADs between two managers, and all of their cryptography. docs/internals/replication.md has
 * the layout.
 *
 * A caller says hello and the other welcomes it, each with a nonce, and both under a key that comes
 * from the configuration. The keys of the link come from that key and the two nonces, so nothing of
 * one link is of any use in another.
 */
#pragma once

#include "config/config.h"

enum {
	KEY_SIZE = 32,
	NONCE_SIZE = 16,
	SEGMENT_SIZE = 166,
};

/* The attribute of the MAD. */
enum packet_kind {
	PACKET_HELLO = 0x10,
	PACKET_WELCOME,
	PACKET_SEGMENT,
};

struct link_key {
	uint8_t bytes[KEY_SIZE];
};

struct greeting {
	uint32_t link_id; /* the caller's choice */
	uint64_t caller, callee;
	uint8_t caller_nonce[NONCE_SIZE];
	uint8_t callee_nonce[NONCE_SIZE]; /* zero in a hello */
};

/* A piece of the stream, an acknowledgement, or both. */
struct segment {
	uint32_t number;
	uint32_t expected; /* the number of the next that its sender needs */
	bool wants_answer;
	uint8_t length; /* 0 if it takes no place in the stream */
	uint8_t bytes[SEGMENT_SIZE];
};

/* One for each source of the keyring. With no source there is one, or none if it protects. */
uint32_t packet_key_count(const struct config *config);
struct link_key packet_key(const struct config *config, uint32_t index);

/* The key for what the caller sends, or for what it receives. */
struct link_key packet_link_key(const struct link_key *key, const struct greeting *greeting,
				bool from_caller);

enum packet_kind packet_kind(const uint8_t *mad);
uint32_t packet_link_id(const uint8_t *mad);

/* Each fills in a whole MAD, but for its TID. */
void packet_write_greeting(uint8_t *mad, enum packet_kind kind, const struct greeting *greeting,
			   const struct link_key *key);
void packet_write_segment(uint8_t *mad, uint32_t link_id, uint64_t counter,
			  const struct segment *segment, const struct link_key *key);

/* Each is false unless the MAD was made with this key. */
bool packet_read_greeting(const uint8_t *mad, const struct link_key *key,
			  struct greeting *greeting);
bool packet_read_segment(const uint8_t *mad, const struct link_key *key, uint64_t *counter,
			 struct segment *segment);
