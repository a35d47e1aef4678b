#include "tests/support/sa_fixture.h"

#include <stdio.h>

struct sa_fixture fixture;

void fixture_build(const char *shape)
{
	fixture.bed = testbed_create(shape, 1);
	fixture.bed->with_sa = true;
	fixture.lab = fixture.bed->lab;
	fixture.kernels = xcalloc(fixture.lab->fabric.ports.count, sizeof(*fixture.kernels));
}

static void follow(const struct testbed_manager *manager)
{
	fixture.sm = manager->sm;
	fixture.sa = manager->sa;
	fixture.host = manager->host;
}

static void add_sa_key(struct buffer *config)
{
	if (!strstr(buffer_text(config), "sa_key"))
		buffer_printf(config, "\n[security]\nsa_key = %d\n", SA_KEY);
}

void fixture_boot(const char *config, ...)
{
	struct buffer text = { 0 };
	va_list args;

	va_start(args, config);
	buffer_vprintf(&text, config, args);
	va_end(args);
	add_sa_key(&text);
	follow(testbed_start(fixture.bed, "host0", buffer_text(&text)));
	buffer_free(&text);
	fixture_settle();
}

void fixture_start(const char *shape, const char *config)
{
	fixture_build(shape);
	fixture_boot("%s", config);
}

int fixture_end(UNUSED void **state)
{
	if (!fixture.bed)
		return 0;
	vec_foreach(client, &fixture.clients)
		lab_client_close(*client);
	vec_free(&fixture.clients);
	free(fixture.kernels);
	testbed_destroy(fixture.bed);
	fixture = (struct sa_fixture){ 0 };
	return 0;
}

void fixture_settle(void)
{
	/* Time for a fault's trap to arrive. */
	lab_run(fixture.lab, 10 * MSEC);
	testbed_settle(fixture.bed);
	follow(testbed_master(fixture.bed));
}

void fixture_reload(const char *config, ...)
{
	struct buffer text = { 0 };
	struct error error;
	va_list args;

	va_start(args, config);
	buffer_vprintf(&text, config, args);
	va_end(args);
	add_sa_key(&text);

	struct config *parsed = config_parse(buffer_text(&text), "test.conf", &error);

	buffer_free(&text);
	if (!parsed)
		fail_msg("%s", error.text);
	sm_reload(fixture.sm, parsed);
	fixture_settle();
}

void fixture_replace_master(unsigned number, const char *config)
{
	manager_kill(testbed_master(fixture.bed));
	manager_enrol(manager_at(fixture.bed, host(number)));
	follow(testbed_start(fixture.bed, text_label("host%u", number).text, config));
}

const char *fixture_tenants(void)
{
	static char text[256];

	snprintf(text, sizeof(text),
		 "[partition storage]\npkey = 0x10\nfull = 0x%" PRIx64 "\nlimited = 0x%" PRIx64
		 ", 0x%" PRIx64 "\n[partition other]\npkey = 0x20\nfull = 0x%" PRIx64 ", 0x%" PRIx64
		 "\n",
		 guid_of(host(1)), guid_of(host(2)), guid_of(host(3)), guid_of(host(4)),
		 guid_of(host(5)));
	return text;
}

struct sa_stats fixture_stats(void)
{
	struct sa_stats stats;

	sa_get_stats(fixture.sa, &stats);
	return stats;
}

unsigned fixture_logged(const char *text)
{
	unsigned count = 0;

	for (const char *at = buffer_text(&fixture.host->log); (at = strstr(at, text)); at++)
		count++;
	return count;
}

uint32_t host(unsigned number)
{
	return testbed_port(fixture.bed, text_label("host%u", number).text);
}

uint32_t node_named(const char *name)
{
	return testbed_node(fixture.bed, name);
}

uint16_t lid_of(uint32_t port)
{
	return lab_lid(fixture.lab, port);
}

uint64_t guid_of(uint32_t port)
{
	return lab_port_guid(fixture.lab, port);
}

struct lab_client *fixture_open(uint32_t port, uint32_t qpn)
{
	struct lab_client *client = lab_client_open(fixture.lab, port, qpn);

	vec_push(&fixture.clients, client);
	return client;
}

struct lab_client *client_of(uint32_t port)
{
	if (!fixture.kernels[port])
		fixture.kernels[port] = fixture_open(port, 1);
	return fixture.kernels[port];
}

static void encode(struct test_request *request, uint8_t *mad)
{
	if (!request->tid)
		request->tid = ++fixture.tid;
	request_encode(request, mad);
}

static struct answer decode(const struct mad_packet *packet)
{
	static const uint8_t nothing[MAD_SIZE];
	struct answer answer = { .status = NO_ANSWER, .mad = nothing, .record = nothing };

	if (!packet)
		return answer;
	answer.mad = packet->mad;
	answer.length = packet->length;
	answer.method = packet->mad[3];
	answer.status = get_be16(packet->mad + 4);
	answer.stride = 8 * get_be16(packet->mad + 44);
	answer.record = packet->mad + 56;
	if (answer.status)
		answer.count = 0;
	else if (packet->mad[26] & UMAD_RMPP_FLAG_ACTIVE)
		answer.count = (packet->length - 56) / answer.stride;
	else
		answer.count = 1;
	return answer;
}

void post(struct lab_client *client, struct test_request request)
{
	uint8_t mad[MAD_SIZE];

	encode(&request, mad);
	assert_int_equal(lab_client_send(client, NULL, mad, sizeof(mad)), 0);
}

struct answer collect(struct lab_client *client, usec_t patience)
{
	return decode(lab_client_receive(client, patience));
}

struct answer ask_from(struct lab_client *client, struct test_request request)
{
	uint8_t mad[MAD_SIZE];

	encode(&request, mad);
	return decode(lab_client_call(client, NULL, mad, sizeof(mad)));
}

struct answer ask(uint32_t port, struct test_request request)
{
	return ask_from(client_of(port), request);
}

uint16_t must_join(uint32_t port, struct gid mgid, uint8_t state)
{
	struct answer answer = ask(port, join_request(JOIN_OF_IPOIB, guid_of(port), mgid, state));

	assert_int_equal(answer.status, 0);
	return get_be16(answer.record + MC_MLID);
}

void must_leave(uint32_t port, struct gid mgid, uint8_t state)
{
	assert_int_equal(ask(port, leave_request(guid_of(port), mgid, state)).status, 0);
	for (usec_t end = fixture.lab->now + MINUTE; !sa_is_idle(fixture.sa);)
		assert_true(lab_step(fixture.lab, end));
}

uint64_t flood(uint32_t port, uint16_t mlid)
{
	index_vec receivers = { 0 };
	uint64_t hosts = 0;

	assert_true(lab_flood(fixture.lab, port, mlid, &receivers));
	vec_foreach(receiver, &receivers) {
		const char *name = fabric_node_of(&fixture.lab->fabric, *receiver)->description;

		assert_memory_equal(name, "host", 4);
		hosts |= UINT64_C(1) << strtoul(name + 4, NULL, 10) % 64;
	}
	vec_free(&receivers);
	return hosts;
}
