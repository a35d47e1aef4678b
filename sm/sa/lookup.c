/* The path that a host would be told, for an operator who asks. */
#include "sm/sa/access.h"
#include "sm/sa/state.h"

static bool check_end(const struct sm *sm, uint32_t port, struct error *error)
{
	if (!sm->view.fabric)
		return error_set(error, "there are no routes yet, or this is not the master");
	return access_is_addressable(sm, port) ||
	       error_set(error, "%s is down or has no LID",
			 fabric_port_name(&sm->subnet.fabric, port).text);
}

static struct path_request request_for(const struct sm *sm, const struct traffic *traffic)
{
	const struct constraint best = { .relation = UMAD_SA_SELECTOR_LARGEST_AVAIL };

	return (struct path_request){
		.traffic = *traffic,
		.slid = sm->assigned.ports.at[traffic->source].lid,
		.witness = NONE,
		.mtu = best,
		.rate = best,
		.lifetime = best,
	};
}

static bool trace(struct sa *sa, const struct path_request *request, struct sa_path *path,
		  struct error *error)
{
	const struct view *view = &sa->sm->view;

	if (!path_compute(sa, request, path, error))
		return false;
	tables_trace(view->tables, view->fabric, request->traffic.source, path->dlid, &path->route);
	return true;
}

bool sa_find_path(struct sa *sa, const struct traffic *traffic, struct sa_path *path,
		  struct error *error)
{
	if (!check_end(sa->sm, traffic->source, error) ||
	    !check_end(sa->sm, traffic->destination, error))
		return false;

	struct path_request request = request_for(sa->sm, traffic);

	request.dlid = sa->sm->assigned.ports.at[traffic->destination].lid;
	return trace(sa, &request, path, error);
}

bool sa_find_remote_path(struct sa *sa, struct traffic *traffic, const uint8_t *gid,
			 struct sa_path *path, struct error *error)
{
	if (!check_end(sa->sm, traffic->source, error))
		return false;
	if (!prefix_is_routable(get_be64(gid)))
		return error_as(error, ERROR_INVALID,
				"%s is neither in this subnet nor a GID that a router forwards to",
				sa_gid_text(gid).text);
	if (!routers_have_route(sa->sm->config, gid))
		return error_as(error, ERROR_NOT_FOUND,
				"%s is outside this subnet, and no [route] has its prefix",
				sa_gid_text(gid).text);

	struct path_request request = request_for(sa->sm, traffic);

	if (routers_choose(sa, gid, 0, &request, error) != ROUTER_FOUND)
		return false;
	traffic->destination = request.traffic.destination;
	return trace(sa, &request, path, error);
}

bool sa_is_local_gid(const struct sa *sa, const uint8_t *gid)
{
	return access_is_local_gid(sa->sm, gid);
}

uint32_t sa_port_of_gid(const struct sa *sa, const uint8_t *gid)
{
	return access_port_of_gid(sa, gid);
}
