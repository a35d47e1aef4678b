#include "sm/sa/path.h"

#include "sm/sa/access.h"
#include "sm/sa/bottleneck.h"
#include "sm/sa/state.h"

/* The rate codes that came with 2x links and HDR, and the older ones to use in their place. */
enum {
	RATE_40 = 7,
	RATE_25 = 15,
	RATE_300 = 18,
	RATE_28 = 19,
	RATE_50 = 20,
};

/* Explanations cost more than paths, so their arguments are evaluated only if they are wanted. */
#define FAIL(why, ...) ((why) && error_set(why, __VA_ARGS__))

/* A port that predates the newer codes would reject them, unless its own link runs at one. */
static uint8_t rate_known_to(const struct subnet *subnet, uint32_t port, uint8_t rate)
{
	if (rate < RATE_28 || bottleneck_port_rate(subnet, port) >= RATE_28)
		return rate;

	uint32_t capabilities = subnet_capabilities2(subnet, port);

	if (rate > RATE_50)
		return capabilities & CAP2_SPEED_HDR ? rate : RATE_300;
	if (capabilities & CAP2_WIDTH_2X)
		return rate;
	return rate == RATE_50 ? RATE_40 : RATE_25;
}

static bool follow_routes(struct sa *sa, const struct path_request *request, struct sa_path *path,
			  struct bottleneck *least, struct error *why)
{
	enum reach reach = bottleneck_between(sa, request->traffic.source, request->slid,
					      request->traffic.destination, request->dlid, least);

	if (reach == REACH_NONE)
		return FAIL(why, "no route leads from LID %u to LID %u", request->slid,
			    request->dlid);
	if (reach == REACH_ONE_WAY && request->must_reverse)
		return FAIL(why, "no route leads back from LID %u to LID %u", request->dlid,
			    request->slid);
	path->reversible = reach == REACH_BOTH_WAYS;
	path->mtu = least->mtu;
	path->rate = least->rate;
	return true;
}

static bool may_use(const struct sa *sa, const struct path_request *request, uint16_t pkey)
{
	const struct traffic *traffic = &request->traffic;

	return access_can_talk(sa, traffic->source, traffic->destination, pkey) &&
	       (request->witness == NONE || request->witness == traffic->source ||
		access_key(sa, request->witness, pkey));
}

/* The partition that is named, or else the first in the source's table that will do; or 0. */
static uint16_t choose_pkey(const struct sa *sa, const struct path_request *request)
{
	const struct port_assignment *source = &sa->sm->assigned.ports.at[request->traffic.source];

	if (request->traffic.names_pkey)
		return may_use(sa, request, request->traffic.pkey) ? request->traffic.pkey : 0;
	for (unsigned i = 0; source->pkeys && i < source->pkey_count; i++)
		if (source->pkeys[i] && may_use(sa, request, source->pkeys[i]))
			return source->pkeys[i];
	return 0;
}

static struct label membership_text(const struct sa *sa, uint32_t port, uint16_t pkey)
{
	uint16_t key = access_key(sa, port, pkey);
	const char *kind = key & PKEY_FULL ? "a full" : "a limited";

	if (!key && access_held_key(sa, port, pkey))
		return text_label("the switch port of %s drops it",
				  fabric_port_name(&sa->sm->subnet.fabric, port).text);
	return text_label("%s is %s member", fabric_port_name(&sa->sm->subnet.fabric, port).text,
			  key ? kind : "no");
}

static bool explain_pkey(const struct sa *sa, const struct traffic *traffic, struct error *why)
{
	if (traffic->names_pkey)
		return FAIL(why, "of P_Key 0x%04x, %s and %s", traffic->pkey,
			    membership_text(sa, traffic->source, traffic->pkey).text,
			    membership_text(sa, traffic->destination, traffic->pkey).text);
	return FAIL(why, "%s and %s share no partition in which one is a full member",
		    fabric_port_name(&sa->sm->subnet.fabric, traffic->source).text,
		    fabric_port_name(&sa->sm->subnet.fabric, traffic->destination).text);
}

static bool choose_sl(const struct path_request *request, uint16_t dropped_levels,
		      struct sa_path *path, struct error *why)
{
	const struct traffic_terms *terms = &path->terms;

	if (terms->sets_sl && request->names_sl && request->sl != terms->sl)
		return FAIL(why, "SL is %u, but the QoS policy gives this traffic SL %u",
			    request->sl, terms->sl);
	if (terms->sets_sl || request->names_sl)
		path->sl = terms->sets_sl ? terms->sl : request->sl;
	else
		path->sl = __builtin_ctz(~dropped_levels) % SL_COUNT;
	if (dropped_levels >> path->sl & 1)
		return FAIL(why, "SL %u is mapped to lane 15, which drops it", path->sl);
	return true;
}

/* What lies beyond the router is known only to the operator. */
static void apply_route(const struct prefix_route *route, struct traffic_terms *terms)
{
	traffic_terms_cap(terms, route->mtu, route->rate);
	if (route->lifetime != NONE) {
		terms->has_lifetime = true;
		terms->lifetime = route->lifetime;
	}
}

static void apply_limits(const struct sm *sm, const struct traffic *traffic, struct sa_path *path)
{
	const struct traffic_terms *terms = &path->terms;

	bottleneck_cap(sm->config, terms, &path->mtu, &path->rate);
	path->rate = rate_known_to(&sm->subnet, traffic->source, path->rate);
	if (traffic->source == traffic->destination)
		path->lifetime = 0;
	else
		path->lifetime = terms->has_lifetime ? terms->lifetime : sm->config->subnet_timeout;
}

static bool meet(const char *field, struct constraint constraint, uint8_t *code, struct error *why)
{
	return constraint_lower(constraint, code) ||
	       FAIL(why, "%s must be %s, but the path has %s", field,
		    constraint_text(constraint).text, scale_text(constraint.scale, *code).text);
}

bool path_compute(struct sa *sa, const struct path_request *request, struct sa_path *path,
		  struct error *why)
{
	const struct sm *sm = sa->sm;
	struct traffic traffic = request->traffic;
	struct bottleneck least;

	path->slid = request->slid;
	path->dlid = request->dlid;
	path->prefix_route = request->route;
	path->pkey = choose_pkey(sa, request);
	if (!path->pkey)
		return explain_pkey(sa, &traffic, why);
	if (!follow_routes(sa, request, path, &least, why))
		return false;
	traffic.pkey = path->pkey;
	traffic_classify(sm->config->qos, &sm->subnet.fabric, &traffic, &path->terms);
	partitions_apply_terms(sm->config->partitions, sm->config->qos, path->pkey, &path->terms);
	if (request->route)
		apply_route(request->route, &path->terms);
	apply_limits(sm, &traffic, path);
	return choose_sl(request, least.dropped_levels, path, why) &&
	       meet("MTU", request->mtu, &path->mtu, why) &&
	       meet("Rate", request->rate, &path->rate, why) &&
	       meet("PacketLifeTime", request->lifetime, &path->lifetime, why);
}
