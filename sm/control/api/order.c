#include "sm/control/api/order.h"

#include <event2/keyvalq_struct.h>
#include <fnmatch.h>
#include <jansson.h>
#include <strings.h>

#include "qos/partitions.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"

enum {
	GUID_DIGITS = 16,
	LONGEST_NUMBER = 20,
};

/* The first that matches counts. A '*' is a P_Key, and a second one a list of GUIDs. */
static const struct api_route {
	enum evhttp_cmd_type method;
	enum order_kind kind;
	const char *path;
} routes[] = {
	{ EVHTTP_REQ_GET, ORDER_VERSION, "/app/ufm_version" },
	{ EVHTTP_REQ_GET, ORDER_SETTINGS, "/app/smconf" },
	{ EVHTTP_REQ_GET, ORDER_PORTS, "/resources/ports" },
	{ EVHTTP_REQ_GET, ORDER_PARTITIONS, "/resources/pkeys" },
	{ EVHTTP_REQ_GET, ORDER_PARTITION, "/resources/pkeys/*" },
	{ EVHTTP_REQ_POST, ORDER_CREATE, "/resources/pkeys/add" },
	{ EVHTTP_REQ_POST, ORDER_ADD_MEMBERS, "/resources/pkeys" },
	{ EVHTTP_REQ_POST, ORDER_REMOVE_MEMBERS, "/actions/remove_guids_from_pkey" },
	{ EVHTTP_REQ_PUT, ORDER_SET_MEMBERS, "/resources/pkeys" },
	{ EVHTTP_REQ_PUT, ORDER_SET_QOS, "/resources/pkeys/qos_conf" },
	{ EVHTTP_REQ_DELETE, ORDER_DELETE, "/resources/pkeys/*" },
	{ EVHTTP_REQ_DELETE, ORDER_REMOVE_MEMBERS, "/resources/pkeys/*/guids/*" },
};

void order_free(struct api_order *order)
{
	vec_foreach(guid, &order->guids)
		free(*guid);
	vec_free(&order->guids);
	vec_free(&order->memberships);
}

/* With or without 0x. */
static bool parse_hex(const char *text, size_t least_digits, uint64_t *value)
{
	if (!text)
		return false;
	if (!strncasecmp(text, "0x", 2))
		text += 2;

	size_t digits = strspn(text, HEX_DIGITS);

	return !text[digits] && digits >= least_digits && digits <= LONGEST_NUMBER &&
	       text_parse_number(text_label("0x%s", text).text, value);
}

static bool take_pkey(struct api_order *order, const char *text, struct error *error)
{
	uint64_t pkey;

	if (!parse_hex(text, 1, &pkey) || !pkey || pkey > PKEY_DEFAULT)
		return error_set(error, "pkey must be a hexadecimal string from 0x1 to 0x7fff");
	order->pkey = pkey;
	return true;
}

/* Only this form is passed on, so a request cannot name "all", or a switch's cable. */
static bool take_guid(struct api_order *order, const char *text, struct error *error)
{
	uint64_t guid;

	if (!parse_hex(text, GUID_DIGITS, &guid) || !guid)
		return error_set(error, "GUID %u is not a string of 16 hexadecimal digits, or is 0",
				 order->guids.count + 1);
	vec_push(&order->guids, xasprintf("0x%016" PRIx64, guid));
	return true;
}

/* A field that is null counts as absent. */
static const json_t *field(const json_t *body, const char *key)
{
	const json_t *value = json_object_get(body, key);

	return json_is_null(value) ? NULL : value;
}

static bool take_guids(struct api_order *order, const json_t *body, struct error *error)
{
	const json_t *guids = field(body, "guids");

	if (!json_is_array(guids))
		return error_set(error, "guids must be an array");
	for (size_t i = 0; i < json_array_size(guids); i++)
		if (!take_guid(order, json_string_value(json_array_get(guids, i)), error))
			return false;
	return order->guids.count || order->kind != ORDER_ADD_MEMBERS ||
	       error_set(error, "guids is empty");
}

static bool take_memberships(struct api_order *order, const json_t *body, struct error *error)
{
	const json_t *each = field(body, "memberships"), *all = field(body, "membership");

	if (each && json_array_size(each) != order->guids.count)
		return error_set(error, "memberships must have one entry for each GUID");
	for (uint32_t i = 0; i < order->guids.count; i++) {
		const json_t *given = each ? json_array_get(each, i) : all;
		const char *word = given ? json_string_value(given) : "full";
		enum membership membership = membership_parse(word ? word : "");

		if (membership != MEMBER_FULL && membership != MEMBER_LIMITED)
			return error_set(error, "a membership must be full or limited");
		vec_push(&order->memberships, membership);
	}
	return true;
}

static bool take_flags(struct api_order *order, const json_t *body, struct error *error)
{
	const json_t *index0 = field(body, "index0"), *ipoib = field(body, "ip_over_ib");

	if ((index0 && !json_is_boolean(index0)) || (ipoib && !json_is_boolean(ipoib)))
		return error_set(error, "index0 and ip_over_ib must be true or false");
	order->index0 = json_is_true(index0);
	order->no_ipoib = json_is_false(ipoib);
	return true;
}

/* Whether the values are ones that InfiniBand has is for the edit to say. */
static bool take_number(const json_t *body, const char *key, const char *unit, struct label *text,
			struct error *error)
{
	const json_t *value = field(body, key);

	if (value && !json_is_number(value))
		return error_set(error, "%s must be a number", key);
	if (value)
		*text = text_label("%.9g%s", json_number_value(value), unit);
	return true;
}

static bool take_qos(struct api_order *order, const json_t *body, struct error *error)
{
	return take_number(body, "mtu_limit", "K", &order->mtu, error) &&
	       take_number(body, "rate_limit", "G", &order->rate, error) &&
	       take_number(body, "service_level", "", &order->sl, error);
}

static bool take_name(struct api_order *order, const json_t *body, struct error *error)
{
	const json_t *name = field(body, "partition_name");

	if (name && !json_is_string(name))
		return error_set(error, "partition_name must be a string");
	order->name = text_label("%s", name ? json_string_value(name) : "");
	return true;
}

static bool take_fields(struct api_order *order, const json_t *body, struct error *error)
{
	if (!take_pkey(order, json_string_value(field(body, "pkey")), error))
		return false;
	switch (order->kind) {
	case ORDER_CREATE:
		return take_name(order, body, error) && take_flags(order, body, error) &&
		       take_qos(order, body, error);
	case ORDER_SET_QOS:
		return take_qos(order, body, error);
	case ORDER_REMOVE_MEMBERS:
		return take_guids(order, body, error);
	default:
		return take_guids(order, body, error) && take_memberships(order, body, error) &&
		       take_flags(order, body, error) && take_qos(order, body, error);
	}
}

static bool take_body(struct api_order *order, const char *text, size_t length, struct error *error)
{
	json_error_t why;
	json_t *body = json_loadb(text, length, JSON_REJECT_DUPLICATES, &why);

	if (!body)
		return error_set(error, "the body is not JSON: line %d, column %d: %s", why.line,
				 why.column, why.text);

	bool good = take_fields(order, body, error);

	json_decref(body);
	return good;
}

/* 'rest' is "PKEY" or "PKEY/guids/GUID,GUID". */
static bool take_path(struct api_order *order, char *rest, struct error *error)
{
	if (!take_pkey(order, text_next_word(&rest, "/"), error))
		return false;
	text_next_word(&rest, "/");
	for (const char *guid; (guid = text_next_word(&rest, ","));)
		if (!take_guid(order, guid, error))
			return false;
	return true;
}

static bool is_set(const struct evkeyvalq *query, const char *key)
{
	const char *text = evhttp_find_header(query, key);
	bool value;

	return text && text_parse_bool(text, &value) && value;
}

static bool take_query(struct api_order *order, const char *text, struct error *error)
{
	struct evkeyvalq query;
	bool good = evhttp_parse_query_str(text ? text : "", &query) == 0;

	order->shows_members = is_set(&query, "guids_data");
	order->shows_qos = is_set(&query, "qos_conf");
	evhttp_clear_headers(&query);
	return good || error_set(error, "the query is not a list of name=value");
}

/* NULL unless the path has one of the two prefixes. It loses any slash at its end. */
static char *after_prefix(char *path)
{
	size_t length = strlen(path);

	if (length && path[length - 1] == '/')
		path[length - 1] = '\0';
	if (fnmatch("/ufmRest/*", path, 0) && fnmatch("/ufmRestV3/*", path, 0))
		return NULL;
	return strchr(path + 1, '/');
}

static const struct api_route *find_route(enum evhttp_cmd_type method, const char *path)
{
	for (size_t i = 0; path && i < ARRAY_SIZE(routes); i++)
		if (routes[i].method == method && !fnmatch(routes[i].path, path, FNM_PATHNAME))
			return &routes[i];
	return NULL;
}

static int follow_route(struct api_order *order, enum evhttp_cmd_type method, char *path,
			const char *body, size_t length, struct error *error)
{
	const struct api_route *route = find_route(method, path);

	/* Some clients take 404 for "deleted already", which would be a lie. */
	if (!route) {
		error_set(error, "ibsmd serves only UFM's routes for partitions, and not this one");
		return method == EVHTTP_REQ_GET && !(path && strstr(path, "/cloudx"))
			       ? HTTP_NOTFOUND
			       : HTTP_BADREQUEST;
	}

	const char *star = strchr(route->path, '*');
	bool good = true;

	order->kind = route->kind;
	if (star)
		good = take_path(order, path + (star - route->path), error);
	else if (method != EVHTTP_REQ_GET)
		good = take_body(order, body, length, error);
	return good ? HTTP_OK : HTTP_BADREQUEST;
}

int order_parse(struct api_order *order, enum evhttp_cmd_type method, const struct evhttp_uri *uri,
		const char *body, size_t length, struct error *error)
{
	const char *encoded = evhttp_uri_get_path(uri);
	size_t path_length;
	char *path = evhttp_uridecode(encoded ? encoded : "", false, &path_length);
	int status = HTTP_BADREQUEST;

	if (!path)
		abort();
	if (strlen(path) != path_length)
		error_set(error, "the path holds a NUL");
	else if (take_query(order, evhttp_uri_get_query(uri), error))
		status = follow_route(order, method, after_prefix(path), body, length, error);
	free(path);
	return status;
}
