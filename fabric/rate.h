/* Link speeds, the SA's rate codes, MTUs, VL counts and lifetimes: wire codes and real units. */
#pragma once

#include "util/text.h"

enum link_speed {
	SPEED_UNKNOWN,
	SPEED_SDR,
	SPEED_DDR,
	SPEED_QDR,
	SPEED_FDR10, /* a vendor's mode, which PortInfo shows as QDR */
	SPEED_FDR,
	SPEED_EDR,
	SPEED_HDR,
	SPEED_NDR,
	SPEED_XDR,
};

struct link_rate {
	uint8_t width; /* 1, 2, 4, 8 or 12; 0 if unknown */
	uint8_t speed; /* enum link_speed */
};

/* "4xHDR", as ibnetdiscover writes it. */
struct label link_rate_name(struct link_rate rate);
bool link_rate_parse(const char *text, struct link_rate *rate);

/* The rate that the link is sold as, and what is left of it after line coding, in Mb/s. */
uint32_t link_rate_nominal(struct link_rate rate);
uint32_t link_rate_payload(struct link_rate rate);

/* The payload, in bytes a second. */
static inline double link_rate_bytes(struct link_rate rate)
{
	return link_rate_payload(rate) * 1e6 / 8;
}

/* The SA's rate codes are in no order: compare rate_code_rank(), which is 0 for an invalid code. */
unsigned rate_code_rank(uint8_t code);
uint8_t rate_code_of_rank(unsigned rank);    /* 0 if there is no such rank */
uint32_t rate_code_nominal(uint8_t code);    /* Mb/s; 0 for an invalid code */
uint8_t rate_code_of_nominal(uint32_t mbps); /* the fastest that is no faster, or the slowest */

static inline uint8_t rate_code_min(uint8_t a, uint8_t b)
{
	return rate_code_rank(a) <= rate_code_rank(b) ? a : b;
}

enum mtu_code {
	MTU_256 = 1,
	MTU_512,
	MTU_1024,
	MTU_2048,
	MTU_4096
};

static inline unsigned mtu_bytes(uint8_t code)
{
	return code >= MTU_256 && code <= MTU_4096 ? 128U << code : 0;
}

/* VLCap and OperationalVLs: codes 1 to 5 are 1, 2, 4, 8 and 15 data VLs. Others count as 1. */
unsigned vls_of_code(uint8_t code);
uint8_t vls_code(unsigned vls); /* rounds down */

/* Lifetimes are 4.096 us times a power of two. */
usec_t lifetime_of_code(uint8_t code);
uint8_t lifetime_code(usec_t time); /* the nearest, at most 31 */
