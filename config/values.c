#include "config/values.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <math.h>
#include <strings.h>

#include "config/loader.h"
#include "util/bytes.h"
#include "util/log.h"

/* The RDMA connection manager's service IDs are a port space followed by a port number. */
#define TCP_SERVICE(port) (UINT64_C(0x01060000) + (port))
#define UDP_SERVICE(port) (UINT64_C(0x01110000) + (port))

#define LOOPBACK "localhost:"

enum {
	PREFIX_DIGITS = 16 /* with fewer, as in 0xfe80, the zeros would go in front */
};

struct unit {
	const char *name;
	double size;
};

static bool store(const struct setting *setting, unsigned value)
{
	*(unsigned *)setting->field = value;
	return true;
}

static bool is_any_of(const char *text, const char *a, const char *b, const char *c)
{
	return !strcasecmp(text, a) || !strcasecmp(text, b) || !strcasecmp(text, c);
}

static bool is_never(const char *text)
{
	return is_any_of(text, "never", "off", "none");
}

/* A decimal number and one of the units, which end with a NULL name. */
static bool parse_amount(const char *text, const struct unit *units, double *amount)
{
	char *unit;
	double number = strtod(text, &unit);

	if (unit == text || unit != text + strspn(text, "0123456789."))
		return false;
	unit += strspn(unit, " \t");
	while (units->name && strcasecmp(unit, units->name) != 0)
		units++;
	*amount = number * units->size;
	return units->name;
}

static bool parse_bytes(const char *text, double *bytes)
{
	static const struct unit units[] = {
		{ "", 1 },	 { "B", 1 },	   { "bytes", 1 },
		{ "K", 0x1p10 }, { "KB", 0x1p10 }, { "KiB", 0x1p10 },
		{ "M", 0x1p20 }, { "MB", 0x1p20 }, { "MiB", 0x1p20 },
		{ "G", 0x1p30 }, { "GB", 0x1p30 }, { "GiB", 0x1p30 },
		{ 0 },
	};

	return parse_amount(text, units, bytes);
}

bool value_parse_mtu(const char *text, unsigned *code, struct error *error)
{
	double bytes;

	if (parse_bytes(text, &bytes))
		for (*code = MTU_256; *code <= MTU_4096; ++*code)
			if (bytes == mtu_bytes(*code))
				return true;
	return error_set(error, "is not an InfiniBand MTU; use 256, 512, 1024, 2048 or 4096");
}

struct label value_rate_name(unsigned code)
{
	return text_label("%gG", rate_code_nominal(code) / 1000.0);
}

/* A bare number is refused: it could be OpenSM's code for some other rate. */
bool value_parse_rate(const char *text, unsigned *code, struct error *error)
{
	static const struct unit units[] = {
		{ "G", 1e3 },	   { "Gb", 1e3 }, { "Gb/s", 1e3 }, { "Gbps", 1e3 }, { "Gbit", 1e3 },
		{ "Gbit/s", 1e3 }, { "T", 1e6 },  { "Tb/s", 1e6 }, { 0 },
	};
	double mbps;

	if (!parse_amount(text, units, &mbps))
		return error_set(error, "is not a rate; write it with its unit, such as 100G");
	*code = rate_code_of_nominal(MIN(mbps + 0.5, UINT32_MAX));
	return fabs(rate_code_nominal(*code) - mbps) < 1 ||
	       error_set(error, "is not an InfiniBand rate; try %s", value_rate_name(*code).text);
}

bool value_parse_pkey(const char *text, unsigned *base, struct error *error)
{
	uint64_t pkey;

	/* Tools print keys in bare hexadecimal, so 8010 or 0010 would be ambiguous. */
	if (strncasecmp(text, "0x", 2) != 0 || !text_parse_number(text, &pkey) ||
	    pkey > UINT16_MAX || !(pkey & PKEY_BASE_MASK))
		return error_set(error, "is not a P_Key; use 0x0001 to 0x7fff, with the 0x");
	*base = pkey & PKEY_BASE_MASK;
	return true;
}

bool value_check_name(const char *text, struct error *error)
{
	bool good = *text && strlen(text) <= POLICY_NAME_LENGTH && strncasecmp(text, "0x", 2) != 0;

	for (const char *c = text; *c; c++)
		good &= isalnum((unsigned char)*c) || (c > text && strchr("-_.", *c));
	return good || error_set(error,
				 "is not a name: use up to %d letters, digits, '-', '_' and '.', "
				 "beginning with a letter or digit but not with 0x",
				 POLICY_NAME_LENGTH);
}

bool set_number(const struct setting *setting, struct error *error)
{
	const struct config_option *option = setting->option;
	uint64_t number;

	if (!text_parse_number(setting->text, &number) || number < option->min ||
	    number > option->max)
		return error_set(error, "is not a number from %" PRIu64 " to %" PRIu64, option->min,
				 option->max);
	return store(setting, number);
}

bool set_mtu(const struct setting *setting, struct error *error)
{
	return value_parse_mtu(setting->text, setting->field, error);
}

bool set_rate(const struct setting *setting, struct error *error)
{
	return value_parse_rate(setting->text, setting->field, error);
}

bool set_pkey(const struct setting *setting, struct error *error)
{
	return value_parse_pkey(setting->text, setting->field, error);
}

bool set_vls(const struct setting *setting, struct error *error)
{
	uint64_t vls;

	if (!text_parse_number(setting->text, &vls) || vls != vls_of_code(vls_code(vls)))
		return error_set(error, "is not a number of data lanes; use 1, 2, 4, 8 or 15");
	return store(setting, vls);
}

bool set_share(const struct setting *setting, struct error *error)
{
	static const struct unit units[] = { { "%", WHOLE_LINK / 100.0 }, { 0 } };
	double share;

	if (!parse_amount(setting->text, units, &share) || share < 1 || share > WHOLE_LINK)
		return error_set(error, "is not a share of the link, such as 25%%");
	return store(setting, lround(share));
}

bool set_lifetime(const struct setting *setting, struct error *error)
{
	bool may_be_endless = setting->option->max == ENDLESS_LIFETIME;
	unsigned longest = setting->option->max - may_be_endless;
	usec_t time;

	if (may_be_endless && is_never(setting->text))
		return store(setting, ENDLESS_LIFETIME);
	if (!text_parse_duration(setting->text, &time) || !time ||
	    time > lifetime_of_code(longest) * 3 / 2)
		return error_set(error, "is not a time with its unit, from 4 us to %s%s",
				 text_duration(lifetime_of_code(longest)).text,
				 may_be_endless ? ", or never" : "");
	return store(setting, lifetime_code(time));
}

bool set_bool(const struct setting *setting, struct error *error)
{
	return text_parse_bool(setting->text, setting->field) ||
	       error_set(error, "is neither yes nor no");
}

bool set_priority(const struct setting *setting, struct error *error)
{
	bool *strict = setting->field;

	*strict = !strcasecmp(setting->text, "strict");
	return *strict || !strcasecmp(setting->text, "normal") ||
	       error_set(error, "is neither strict nor normal");
}

bool set_duration(const struct setting *setting, struct error *error)
{
	const struct config_option *option = setting->option;
	usec_t *time = setting->field;

	if (text_parse_duration(setting->text, time) && *time >= option->min &&
	    *time <= option->max)
		return true;
	return error_set(error, "is not a time with its unit, from %s to %s",
			 text_duration(option->min).text, text_duration(option->max).text);
}

bool set_interval(const struct setting *setting, struct error *error)
{
	usec_t *time = setting->field;

	*time = 0;
	if (is_never(setting->text) || (text_parse_duration(setting->text, time) && !*time) ||
	    set_duration(setting, error))
		return true;

	struct error range = *error;

	return error_set(error, "%s, or never", range.text);
}

static bool store_text(const struct setting *setting, const char *text)
{
	*(char **)setting->field = *text ? xstrdup(text) : NULL;
	return true;
}

bool set_path(const struct setting *setting, UNUSED struct error *error)
{
	if (*setting->text)
		*(char **)setting->field = config_path_beside(setting->loader->path, setting->text);
	return true;
}

bool set_port(const struct setting *setting, struct error *error)
{
	uint64_t guid;

	if (strpbrk(setting->text, " \t,") ||
	    (!strncasecmp(setting->text, "0x", 2) && !text_parse_guid(setting->text, &guid)))
		return error_set(error, "is not a port GUID, a device such as mlx5_0, or mlx5_0:1");
	return store_text(setting, setting->text);
}

/* No client can connect to a multicast address, nor to a link-local one that has no interface. */
static bool is_address(const char *text, size_t length)
{
	struct in6_addr v6;
	struct in_addr v4;

	if (*text == '[' && text[length - 1] == ']')
		return inet_pton(AF_INET6, text_label("%.*s", (int)length - 2, text + 1).text,
				 &v6) == 1 &&
		       !IN6_IS_ADDR_MULTICAST(&v6) && !IN6_IS_ADDR_LINKLOCAL(&v6);
	return inet_pton(AF_INET, text_label("%.*s", (int)length, text).text, &v4) == 1 &&
	       !IN_MULTICAST(ntohl(v4.s_addr)) && v4.s_addr != INADDR_BROADCAST;
}

bool set_listen(const struct setting *setting, struct error *error)
{
	const char *text = setting->text;

	if (!strncasecmp(text, LOOPBACK, strlen(LOOPBACK)))
		text += strlen(LOOPBACK);

	const char *colon = strrchr(text, ':'), *digits = colon ? colon + 1 : text;
	uint64_t port;

	if (!*setting->text || is_never(setting->text))
		return true;
	if (!text_parse_number(digits, &port) || !port || port > UINT16_MAX ||
	    (colon && !is_address(text, colon - text)))
		return error_set(error,
				 "is not a port such as 9315, or an address and port such as "
				 "192.0.2.1:9315 or [::1]:9315");
	/* The listener reads only decimal. */
	return store_text(setting,
			  text_label("%.*s%" PRIu64, (int)(digits - text), text, port).text);
}

bool add_host_name(const struct setting *setting, struct error *error)
{
	const char *text = setting->text;
	char **names = setting->field, *before = *names;
	int length = strlen(text);

	for (int i = 0; i < length; i++)
		if (!isalnum((unsigned char)text[i]) && !strchr("-_.", text[i]))
			return error_set(error, "is not a host name alone, such as sm.example.org");
	if (length && text[length - 1] == '.')
		length--;
	*names = xasprintf("%s %.*s", before ? before : "", length, text);
	free(before);
	return true;
}

bool set_size(const struct setting *setting, struct error *error)
{
	const struct config_option *option = setting->option;
	double bytes;

	if (!parse_bytes(setting->text, &bytes) || bytes < (double)option->min ||
	    bytes > (double)option->max)
		return error_set(error, "is not a size from %" PRIu64 "K to %" PRIu64 "M",
				 option->min >> 10, option->max >> 20);
	*(size_t *)setting->field = bytes;
	return true;
}

bool set_key(const struct setting *setting, struct error *error)
{
	const char *text = setting->text;
	bool is_ambiguous = *text == '0' && isdigit((unsigned char)text[1]);

	return (!is_ambiguous && text_parse_number(text, setting->field)) ||
	       error_set(error, "is not a key: write 0x and up to 16 hexadecimal digits");
}

bool set_prefix(const struct setting *setting, struct error *error)
{
	const char *text = setting->text, *slash = strchrnul(text, '/');
	uint64_t *prefix = setting->field;
	uint8_t gid[16];

	if (inet_pton(AF_INET6, text_label("%.*s", (int)(slash - text), text).text, gid) == 1 &&
	    !get_be64(gid + 8) && (!*slash || !strcmp(slash, "/64")))
		*prefix = get_be64(gid);
	else if (strlen(text) < PREFIX_DIGITS + (strncasecmp(text, "0x", 2) ? 0 : 2) ||
		 !text_parse_guid(text, prefix))
		*prefix = 0;
	return (*prefix && *prefix >> 56 != 0xff) ||
	       error_set(error,
			 "is not a 64-bit unicast prefix, such as fe80:: or 0xfe80000000000000");
}

bool set_mgid(const struct setting *setting, struct error *error)
{
	uint8_t *mgid = setting->field;

	return (inet_pton(AF_INET6, setting->text, mgid) == 1 && *mgid == 0xff) ||
	       error_set(error, "is not a multicast GID, such as ff12::1");
}

bool set_log_level(const struct setting *setting, struct error *error)
{
	for (int level = LOG_ERR; level <= LOG_DEBUG; level++) {
		if (!strcasecmp(setting->text, log_level_name(level))) {
			*(int *)setting->field = level;
			return true;
		}
	}
	return error_set(error, "is not a level; use error, warning, notice, info or debug");
}

bool set_engine(const struct setting *setting, struct error *error)
{
	return routing_engine_parse(setting->text, setting->field) ||
	       error_set(error, "is not an engine; use " ENGINE_CHOICES);
}

bool add_guid(const struct setting *setting, struct error *error)
{
	__typeof__(((struct routing_options *)0)->roots) *guids = setting->field;
	uint64_t guid;

	if (!text_parse_guid(setting->text, &guid) || !guid)
		return error_set(error, "is not a GUID, such as 0x0002c90300a1b2c0");
	vec_push(guids, guid);
	return true;
}

/* Two numbers with a separator between them. Without one, the number counts as both. */
static bool parse_pair(const char *text, char separator, struct range *pair)
{
	const char *middle = strchrnul(text, separator);

	return text_parse_number(text_label("%.*s", (int)(middle - text), text).text,
				 &pair->first) &&
	       text_parse_number(*middle ? middle + 1 : text, &pair->last);
}

static bool parse_range(const char *text, uint64_t max, struct range *range)
{
	return parse_pair(text, '-', range) && range->first <= range->last && range->last <= max;
}

bool add_range(const struct setting *setting, struct error *error)
{
	uint64_t max = setting->option->max;

	if (parse_range(setting->text, max, vec_add((range_vec *)setting->field)))
		return true;
	if (max == UINT64_MAX)
		return error_set(error, "is not a 64-bit number, or a range such as 0x10-0x1f");
	return error_set(error, "is not a number up to %" PRIu64 ", or a range such as 7-9", max);
}

bool add_protocol(const struct setting *setting, struct error *error)
{
	static const struct {
		const char *name;
		struct range service_ids;
	} known[] = {
		{ "iser", { TCP_SERVICE(3260), TCP_SERVICE(3260) } },
		{ "lustre", { TCP_SERVICE(987), TCP_SERVICE(987) } },
		{ "nfs", { TCP_SERVICE(20049), TCP_SERVICE(20049) } },
		{ "nvme-of", { TCP_SERVICE(4420), TCP_SERVICE(4420) } },
		{ "nvmeof", { TCP_SERVICE(4420), TCP_SERVICE(4420) } },
		{ "rds", { TCP_SERVICE(18634), TCP_SERVICE(18634) } },
		/* Each SRP target picks its own, most often a GUID, above all the port spaces. */
		{ "srp", { UINT64_C(1) << 32, UINT64_MAX } },
	};
	struct protocols *protocols = setting->field;
	struct range ports;

	if (!strcasecmp(setting->text, "ipoib")) {
		protocols->ipoib = true;
		return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		if (!strcasecmp(setting->text, known[i].name)) {
			vec_push(&protocols->service_ids, known[i].service_ids);
			return true;
		}
	}
	if (!parse_range(setting->text, UINT16_MAX, &ports))
		return error_set(error,
				 "is not ipoib, iser, lustre, nfs, nvme-of, rds, srp, a port "
				 "number or a range of ports");
	*vec_add(&protocols->service_ids) =
		(struct range){ TCP_SERVICE(ports.first), TCP_SERVICE(ports.last) };
	*vec_add(&protocols->service_ids) =
		(struct range){ UDP_SERVICE(ports.first), UDP_SERVICE(ports.last) };
	return true;
}

bool add_sl2vl(const struct setting *setting, struct error *error)
{
	struct raw_sl2vl *table = setting->field;
	uint64_t vl;

	if (!text_parse_number(setting->text, &vl) || vl > DROP_VL)
		return error_set(error, "is not a lane from 0 to 14, or 15 to drop the SL");
	if (table->count == SL_COUNT)
		return error_set(error, "is one too many: there are %d SLs", SL_COUNT);
	table->vls[table->count++] = vl;
	return true;
}

bool add_arbitration(const struct setting *setting, struct error *error)
{
	struct raw_arbitration *table = setting->field;
	struct range pair;

	if (!strchr(setting->text, ':') || !parse_pair(setting->text, ':', &pair) ||
	    pair.first >= MAX_DATA_VLS || pair.last > UINT8_MAX)
		return error_set(error,
				 "is not LANE:WEIGHT, with a lane up to 14 and a weight up to 255");
	if (table->count == MAX_ARBITRATION_ENTRIES)
		return error_set(error, "is one too many: a table has %d entries",
				 MAX_ARBITRATION_ENTRIES);
	table->entries[table->count++] = (struct arbitration_entry){ pair.first, pair.last };
	return true;
}
