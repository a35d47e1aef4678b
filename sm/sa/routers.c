#include "sm/sa/routers.h"

#include "sm/sa/access.h"
#include "sm/sa/state.h"

struct router_search {
	struct sa *sa;
	struct path_request *request;
	uint16_t lid;
	struct error *why;
	bool has_tried;
};

void routers_forget(struct sa *sa)
{
	vec_free(&sa->routers.ports);
	sa->routers.node_count = 0;
}

/* Nodes are only ever added, so only new ones need a look. */
static const index_vec *router_ports(struct sa *sa)
{
	const struct fabric *fabric = &sa->sm->subnet.fabric;
	struct router_ports *known = &sa->routers;

	for (; known->node_count < fabric->nodes.count; known->node_count++)
		if (fabric->nodes.at[known->node_count].type == NODE_ROUTER)
			node_foreach_port(port, &fabric->nodes.at[known->node_count])
				vec_push(&known->ports, port);
	return &known->ports;
}

static bool matches(const struct prefix_route *route, const uint8_t *gid)
{
	return route->prefix == ANY_PREFIX || route->prefix == get_be64(gid);
}

bool routers_have_route(const struct config *config, const uint8_t *gid)
{
	if (get_be64(gid) == config->prefix || !prefix_is_routable(get_be64(gid)))
		return false;
	vec_foreach(route, &config->routes)
		if (matches(route, gid))
			return true;
	return false;
}

static void aim_at(struct router_search *search, uint32_t port)
{
	search->request->traffic.destination = port;
	search->request->dlid = search->sa->sm->assigned.ports.at[port].lid;
}

static bool is_up(const struct sa *sa, uint32_t port)
{
	return access_is_addressable(sa->sm, port) && access_is_in_service(sa, port) &&
	       fabric_node_of(&sa->sm->subnet.fabric, port)->type == NODE_ROUTER;
}

/* Of several that fail, the first gives the reason. */
static bool will_do(struct router_search *search, uint32_t port)
{
	struct sa *sa = search->sa;
	struct error *why = search->has_tried ? NULL : search->why;
	struct sa_path path;

	if (!is_up(sa, port) || port == search->request->traffic.source)
		return false;
	if (search->lid && assigned_port_by_lid(&sa->sm->assigned, search->lid) != port)
		return false;
	search->has_tried = true;
	aim_at(search, port);
	return path_compute(sa, search->request, &path, why);
}

/* By GUID, so that every master chooses the same. */
static uint32_t lowest_that_will_do(struct router_search *search)
{
	const struct port *ports = search->sa->sm->subnet.fabric.ports.at;
	const index_vec *routers = router_ports(search->sa);
	uint32_t best = NONE;

	vec_foreach(port, routers)
		if ((best == NONE || ports[*port].guid < ports[best].guid) &&
		    will_do(search, *port))
			best = *port;
	return best;
}

static uint32_t find_router(struct router_search *search, uint64_t guid)
{
	if (guid == ANY_ROUTER)
		return lowest_that_will_do(search);

	uint32_t port = map_get(&search->sa->sm->subnet.fabric.port_by_guid, guid);

	return will_do(search, port) ? port : NONE;
}

enum router_outcome routers_choose(struct sa *sa, const uint8_t *gid, uint16_t lid,
				   struct path_request *request, struct error *why)
{
	struct router_search search = { .sa = sa, .request = request, .lid = lid, .why = why };

	vec_foreach(route, &sa->sm->config->routes) {
		if (!matches(route, gid))
			continue;
		request->route = route;
		for (unsigned i = 0; i < route->router_count; i++) {
			uint32_t router = find_router(&search, route->routers[i]);

			if (router != NONE) {
				aim_at(&search, router);
				return ROUTER_FOUND;
			}
		}
	}
	if (why && search.has_tried)
		error_prefix(why, "no router to %s will do: ", sa_gid_text(gid).text);
	else if (why)
		error_set(why, "no %srouter to %s is up%s",
			  is_up(sa, request->traffic.source) ? "other " : "", sa_gid_text(gid).text,
			  lid ? " at that DLID" : "");
	return search.has_tried ? ROUTER_NONE_WILL_DO : ROUTER_NONE_IS_UP;
}
