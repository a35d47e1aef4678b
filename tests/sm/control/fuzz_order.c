/* Requests to the API: a byte for the method, a URI, a newline and a body. */
#include "qos/partitions.h"
#include "sm/control/api/order.h"
#include "tests/support/fuzz.h"

const unsigned fuzz_runs = 30000;

/* The first byte counts the methods below. */
static const char *const seeds[] = {
	"0/ufmRest/resources/pkeys/?guids_data=True&qos_conf=false\n",
	"0/ufmRestV3/resources/pkeys/0x2fb?qos_conf=true\n",
	"1/ufmRest/resources/pkeys\n{\"pkey\": \"0x00AB\", \"guids\": [\"0002c90300a1b2c1\", "
	"\"0x0002c90300a1b2c2\"], \"memberships\": [\"full\", \"limited\"], \"index0\": true}",
	"1/ufmRest/resources/pkeys/add\n{\"pkey\": \"0x5\", \"partition_name\": \"red\"}",
	"2/ufmRest/resources/pkeys/qos_conf\n{\"pkey\": \"0x5\", \"mtu_limit\": 4, "
	"\"service_level\": 3, \"rate_limit\": 2.5}",
	"3/ufmRest/resources/pkeys/0x5/guids/0002c90300a1b2c1%2C0002c90300a1b2c2\n",
};

bool fuzz_seed(unsigned number, struct buffer *input)
{
	if (number < ARRAY_SIZE(seeds))
		buffer_puts(input, seeds[number]);
	return number < ARRAY_SIZE(seeds);
}

/* Whatever is accepted names ports one by one, and by GUID. */
static void check_order(const struct api_order *order)
{
	selector_vec selectors = { 0 };
	struct error error;

	assert(order->pkey <= PKEY_DEFAULT && (order->pkey || order->kind < ORDER_PARTITION));
	assert(!order->memberships.count || order->memberships.count == order->guids.count);
	vec_foreach(guid, &order->guids)
		selector_parse(*guid, &selectors, &error);
	assert(selectors.count == order->guids.count);
	vec_foreach(selector, &selectors)
		assert(selector->kind == SELECT_GUID);
	vec_free(&selectors);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const enum evhttp_cmd_type methods[] = { EVHTTP_REQ_GET, EVHTTP_REQ_POST,
							EVHTTP_REQ_PUT, EVHTTP_REQ_DELETE };
	char *text = fuzz_text(data, size), *end = *text ? strchr(text + 1, '\n') : NULL;
	struct api_order order = { 0 };
	struct error error;

	if (end)
		*end++ = '\0';

	struct evhttp_uri *uri = end ? evhttp_uri_parse(text + 1) : NULL;

	if (uri && order_parse(&order, methods[data[0] % ARRAY_SIZE(methods)], uri, end,
			       text + size - end, &error) == HTTP_OK)
		check_order(&order);
	if (uri)
		evhttp_uri_free(uri);
	order_free(&order);
	free(text);
	return 0;
}
