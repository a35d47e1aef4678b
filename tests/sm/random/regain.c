#include "tests/sm/random/regain.h"

#include <endian.h>

/* A key that was taken from a host, under an acknowledged order. */
struct taken_key {
	bool is_taken;
	usec_t link_changed; /* as the lab had it then */
	unsigned admissions; /* until then; a later one may give the key back */
};

struct regain {
	struct testbed *bed;
	const struct orders *orders;
	struct taken_key (*ports)[TENANT_COUNT];
	bool was_excused;
	struct error failure;
};

struct regain *regain_create(struct testbed *bed, const struct orders *orders)
{
	struct regain *regain = xcalloc(1, sizeof(*regain));

	regain->bed = bed;
	regain->orders = orders;
	regain->ports = xcalloc(bed->lab->fabric.ports.count, sizeof(*regain->ports));
	return regain;
}

void regain_destroy(struct regain *regain)
{
	free(regain->ports);
	free(regain);
}

static bool block_has_key(const uint8_t *block, unsigned tenant)
{
	for (unsigned i = 0; i < PKEYS_PER_BLOCK; i++)
		if ((get_be16(block + 2 * i) & PKEY_BASE_MASK) == FIRST_TENANT_PKEY + tenant)
			return true;
	return false;
}

static void watch_key(struct regain *regain, uint32_t from, uint32_t host, unsigned tenant,
		      bool is_given)
{
	const struct lab *lab = regain->bed->lab;
	struct taken_key *key = &regain->ports[host][tenant];
	bool is_held = orders_port_has_key(lab, tenant, host);
	usec_t link_changed = lab->ports[host].excused_until;
	unsigned admissions = orders_count_admissions(regain->orders, tenant, host);

	if (!orders_have_expelled(regain->orders, tenant, host)) {
		key->is_taken = false;
	} else if (is_held && !is_given) {
		*key = (struct taken_key){ true, link_changed, admissions };
	} else if (key->is_taken && key->admissions == admissions && is_given && !is_held) {
		bool is_stale = orders_manager_admits(manager_at(regain->bed, from), tenant, host);

		key->is_taken = false;
		if (is_stale && link_changed != key->link_changed)
			regain->was_excused = true;
		else
			error_set(&regain->failure, "at %s, %s regained the key of tenant %u",
				  text_duration(lab->now).text,
				  fabric_port_name(&lab->fabric, host).text, tenant);
	}
}

void regain_watch(struct regain *regain, uint32_t from, uint32_t to, const uint8_t *mad)
{
	const struct umad_smp *smp = (const void *)mad;

	if (smp->mgmt_class != UMAD_CLASS_SUBN_DIRECTED_ROUTE || smp->method != UMAD_METHOD_SET ||
	    be16toh(smp->attr_id) != UMAD_SM_ATTR_PKEY_TABLE || smp->attr_mod ||
	    fabric_on_switch(&regain->bed->lab->fabric, to))
		return;
	for (unsigned tenant = 0; tenant < TENANT_COUNT; tenant++)
		watch_key(regain, from, to, tenant, block_has_key(smp->data, tenant));
}

bool regain_was_excused(const struct regain *regain)
{
	return regain->was_excused;
}

bool regain_never_happened(const struct regain *regain, struct error *error)
{
	return !regain->failure.text[0] || error_set(error, "%s", regain->failure.text);
}
