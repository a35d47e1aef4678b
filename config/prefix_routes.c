#include "config/prefix_routes.h"

#include <strings.h>

#include "config/loader.h"
#include "config/values.h"

bool prefix_is_routable(uint64_t prefix)
{
	bool is_multicast = prefix >> 56 == 0xff;
	bool is_link_local = (prefix >> 48 & 0xffc0) == 0xfe80;

	return prefix && !is_multicast && !is_link_local;
}

static bool means_any(const char *text)
{
	return !strcasecmp(text, "any") || !strcmp(text, "*");
}

bool set_remote_prefix(const struct setting *setting, struct error *error)
{
	uint64_t *prefix = setting->field;

	if (means_any(setting->text)) {
		*prefix = ANY_PREFIX;
		return true;
	}
	if (!set_prefix(setting, error))
		return error_set(error, "is neither \"any\" nor a 64-bit unicast prefix, such as "
					"fec0:0:0:2:: or 0xfec0000000000002");
	if (!prefix_is_routable(*prefix))
		return error_set(error, "is link-local, and no router forwards to such a prefix");
	return *prefix != setting->loader->config->prefix ||
	       error_set(error, "is this subnet's own prefix");
}

bool add_router(const struct setting *setting, struct error *error)
{
	struct prefix_route *route = setting->field;
	uint64_t guid = ANY_ROUTER;

	if (!means_any(setting->text) && (!text_parse_guid(setting->text, &guid) || !guid))
		return error_set(error, "is neither \"any\" nor the port GUID of a router, such as "
					"0x0002c90300a1b2c1");
	if (route->router_count == MAX_ROUTERS_PER_ROUTE)
		return error_set(error, "is past the limit of %d in one route",
				 MAX_ROUTERS_PER_ROUTE);
	route->routers[route->router_count++] = guid;
	return true;
}

bool read_route(struct loader *loader, const struct section *section, struct error *error)
{
	struct prefix_route route = { .name = text_label("%s", section->name), .lifetime = NONE };

	if (loader->config->routes.count == MAX_PREFIX_ROUTES)
		return error_set(error, "more than %d routes", MAX_PREFIX_ROUTES);
	if (!loader_fill(loader, SECTION_ROUTE, section, &route, error) ||
	    !loader_define(loader, SECTION_ROUTE, section->name, 0, error))
		return false;
	vec_push(&loader->config->routes, route);
	return true;
}
