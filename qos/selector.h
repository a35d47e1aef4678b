/* The words that name end ports in a policy: a GUID, a kind of node, or a switch's cable. */
#pragma once

#include "fabric/fabric.h"

/* From the least specific to the most. */
enum selector_kind {
	SELECT_ALL,
	SELECT_ADAPTERS = NODE_ADAPTER,
	SELECT_SWITCHES = NODE_SWITCH,
	SELECT_ROUTERS = NODE_ROUTER,
	SELECT_CABLE, /* 0x0002c90300a1b2c0/7: whatever is cabled to that port of that switch */
	SELECT_GUID,
	SELECT_MANAGER,
	SELECT_DESCRIPTION, /* "node01 HCA-1"/1 */
	SELECT_GUID_RANGE,
};

enum {
	MAX_SELECTORS_OF_PORT = 5
};

struct selector {
	uint64_t id;   /* a GUID, the first of a range, or the hash of a description */
	uint64_t last; /* of a range */
	uint8_t kind;  /* enum selector_kind */
	uint8_t port;  /* of a cable or a description */
};

typedef VEC(struct selector) selector_vec;

/* Appends what one word selects. The error completes a sentence that begins with the word. */
bool selector_parse(const char *word, selector_vec *selectors, struct error *error);
bool selector_is_valid(const char *word);

/* Whether it may make a port a member of a partition. The error is as above. */
bool selector_may_grant(const struct selector *selector, struct error *error);

/* False, likewise, if the fabric shows that it can never match, as for an adapter's own GUID. */
bool selector_may_match(const struct selector *selector, const struct fabric *fabric,
			struct error *error);

/* Whether one that may grant matches some port that is in the subnet now. The error is as above. */
bool selector_matches_now(const struct selector *selector, const struct fabric *fabric,
			  struct error *error);

/* The word for a selector that may grant. */
struct label selector_name(const struct selector *selector);

/* For qsort(): it orders anything that begins with a selector. */
int selector_compare(const void *a, const void *b);
uint64_t selector_hash(uint64_t seed, const struct selector *selector);

/* Each selector that may grant and that matches the end port, the least specific first. */
unsigned selectors_of_port(const struct fabric *fabric, uint32_t port, bool is_manager,
			   struct selector selectors[MAX_SELECTORS_OF_PORT]);

/* Both take selectors that were sorted by selector_compare(). */
bool selectors_contain(const selector_vec *sorted, const struct selector *selector);
bool selectors_match(const selector_vec *sorted, const struct fabric *fabric, uint32_t port);
