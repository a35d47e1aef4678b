#include "fabric/rate.h"

#include <strings.h>

enum {
	MAX_LIFETIME_CODE = 31
};

/* Per physical lane, in Mb/s. */
static const struct {
	const char *name;
	uint32_t nominal, payload;
} speeds[] = {
	[SPEED_UNKNOWN] = { "?", 2500, 2000 },	   [SPEED_SDR] = { "SDR", 2500, 2000 },
	[SPEED_DDR] = { "DDR", 5000, 4000 },	   [SPEED_QDR] = { "QDR", 10000, 8000 },
	[SPEED_FDR10] = { "FDR10", 10000, 10000 }, [SPEED_FDR] = { "FDR", 14000, 13640 },
	[SPEED_EDR] = { "EDR", 25000, 25000 },	   [SPEED_HDR] = { "HDR", 50000, 50000 },
	[SPEED_NDR] = { "NDR", 100000, 100000 },   [SPEED_XDR] = { "XDR", 200000, 200000 },
};

/* Each code's nominal rate, and its rank by payload: 30 Gb/s at 8b/10b carries less than 25. */
static const struct {
	uint32_t nominal;
	uint8_t rank;
} codes[] = {
	[2] = { 2500, 1 },	[5] = { 5000, 2 },	[3] = { 10000, 3 },
	[11] = { 14000, 4 },	[6] = { 20000, 5 },	[4] = { 30000, 6 },
	[15] = { 25000, 7 },	[19] = { 28000, 8 },	[7] = { 40000, 9 },
	[8] = { 60000, 10 },	[20] = { 50000, 11 },	[12] = { 56000, 12 },
	[9] = { 80000, 13 },	[10] = { 120000, 14 },	[16] = { 100000, 15 },
	[13] = { 112000, 16 },	[14] = { 168000, 17 },	[17] = { 200000, 18 },
	[18] = { 300000, 19 },	[21] = { 400000, 20 },	[22] = { 600000, 21 },
	[23] = { 800000, 22 },	[24] = { 1200000, 23 }, [25] = { 1600000, 24 },
	[26] = { 2400000, 25 },
};

struct label link_rate_name(struct link_rate rate)
{
	return text_label("%ux%s", rate.width, speeds[rate.speed].name);
}

bool link_rate_parse(const char *text, struct link_rate *rate)
{
	char *end;
	unsigned long width = strtoul(text, &end, 10);

	if ((width != 1 && width != 2 && width != 4 && width != 8 && width != 12) ||
	    (*end != 'x' && *end != 'X'))
		return false;
	for (enum link_speed speed = SPEED_SDR; speed <= SPEED_XDR; speed++) {
		if (!strcasecmp(end + 1, speeds[speed].name)) {
			*rate = (struct link_rate){ width, speed };
			return true;
		}
	}
	return false;
}

uint32_t link_rate_nominal(struct link_rate rate)
{
	return MAX(rate.width, 1) * speeds[rate.speed].nominal;
}

uint32_t link_rate_payload(struct link_rate rate)
{
	return MAX(rate.width, 1) * speeds[rate.speed].payload;
}

unsigned rate_code_rank(uint8_t code)
{
	return code < ARRAY_SIZE(codes) ? codes[code].rank : 0;
}

uint8_t rate_code_of_rank(unsigned rank)
{
	for (size_t code = 0; code < ARRAY_SIZE(codes); code++)
		if (codes[code].rank == rank)
			return code;
	return 0;
}

uint32_t rate_code_nominal(uint8_t code)
{
	return code < ARRAY_SIZE(codes) ? codes[code].nominal : 0;
}

uint8_t rate_code_of_nominal(uint32_t mbps)
{
	uint8_t best = rate_code_of_rank(1);

	for (size_t code = 0; code < ARRAY_SIZE(codes); code++)
		if (codes[code].nominal <= mbps && codes[code].nominal > codes[best].nominal)
			best = code;
	return best;
}

unsigned vls_of_code(uint8_t code)
{
	static const uint8_t vls[] = { 1, 1, 2, 4, 8, 15 };

	return code < ARRAY_SIZE(vls) ? vls[code] : 1;
}

uint8_t vls_code(unsigned vls)
{
	return 1 + (vls >= 2) + (vls >= 4) + (vls >= 8) + (vls >= 15);
}

usec_t lifetime_of_code(uint8_t code)
{
	return (UINT64_C(4096) << MIN(code, MAX_LIFETIME_CODE)) / 1000;
}

uint8_t lifetime_code(usec_t time)
{
	uint8_t code = 0;

	while (code < MAX_LIFETIME_CODE && time > lifetime_of_code(code) * 3 / 2)
		code++;
	return code;
}
