/* "path": what the SA would tell a host, and the way that its packets then take. */
#include <arpa/inet.h>

#include "qos/vls.h"
#include "sm/control/commands/commands.h"

enum {
	UNKNOWN_VL = 0xff,
	ATTEMPTS = 2
};

struct hop {
	uint32_t from, to;
	uint8_t vl;
};

/* VLs are read from the ports: with no QoS configured, their tables are not ours. */
struct trace {
	struct mad_client client;
	struct mad_engine *engine;
	uint8_t sl;
	uint32_t hop_count;
	struct hop hops[MAX_ROUTE_PORTS];
};

static void release_trace(void *state)
{
	struct trace *trace = state;

	mad_engine_cancel(trace->engine, &trace->client);
}

static void on_vl_table(struct mad_client *client, const struct mad_request *request,
			const struct mad_reply *reply)
{
	struct trace *trace = container_of(client, struct trace, client);

	if (reply->outcome == MAD_OK)
		trace->hops[request->tag].vl =
			reply->data[trace->sl / 2] >> sl2vl_shift(trace->sl) & 0xf;
}

static void ask_vl(struct call *call, uint32_t index)
{
	struct trace *trace = call->state;
	const struct port *ports = call->fabric->ports.at;
	uint32_t from = trace->hops[index].from;
	unsigned entered_by = index ? ports[trace->hops[index - 1].to].number : 0;
	struct mad_request request = {
		.port = fabric_end_port(call->fabric, from),
		.tag = index,
		.attribute = UMAD_SM_ATTR_SLVL_TABLE,
		.method = UMAD_METHOD_GET,
		.priority = PRIORITY_BACKGROUND,
		.attempts = ATTEMPTS,
	};

	if (fabric_on_switch(call->fabric, from))
		request.modifier = sl2vl_modifier(entered_by, ports[from].number);
	/* A port with one VL need not have a table. */
	trace->hops[index].vl = ports[from].vls == 1 ? 0 : UNKNOWN_VL;
	sm_submit(call->sm, &trace->client, &request);
}

static void report_hop(struct call *call, const struct hop *hop, uint32_t number)
{
	const struct port *port = &call->fabric->ports.at[hop->from];
	struct report *report = &call->report;

	report_row(report);
	report_uint(report, "hop", number);
	call_report_port(call, "from", hop->from);
	call_report_port(call, "to", hop->to);
	report_text(report, "speed", link_rate_name(port->rate).text);
	report_uint(report, "mtu", mtu_bytes(port->mtu));
	report_optional(report, "lane", hop->vl, hop->vl != UNKNOWN_VL);
	report_close(report);
}

static void report_hops(struct call *call)
{
	const struct trace *trace = call->state;

	if (trace->client.pending && call_poll(call, report_hops))
		return;
	report_table(&call->report, "hops");
	for (uint32_t i = 0; i < trace->hop_count; i++)
		report_hop(call, &trace->hops[i], i + 1);
	report_close(&call->report);
	for (uint32_t i = 0; i < trace->hop_count; i++)
		if (trace->hops[i].vl == DROP_VL)
			call_fail(call, "hop %u maps SL %u to lane 15, which drops it", i + 1,
				  trace->sl);
}

static const char *sl_source(const struct traffic_terms *terms)
{
	if (terms->rule)
		return "rule";
	if (terms->from_partition)
		return "partition";
	return terms->sets_sl && !terms->class_name ? "ipoib_sl" : "default";
}

static void report_terms(struct call *call, const struct traffic *traffic,
			 const struct sa_path *path)
{
	struct report *report = &call->report;

	call_report_port(call, "from", traffic->source);
	call_report_port(call, "to", traffic->destination);
	if (path->prefix_route) {
		report_text(report, "remote_gid", call->request.operands.at[1]);
		report_text(report, "route", path->prefix_route->name.text);
	}
	report_uint(report, "source_lid", path->slid);
	report_uint(report, "destination_lid", path->dlid);
	report_hex16(report, "pkey", path->pkey);
	report_uint(report, "sl", path->sl);
	report_text(report, "class", path->terms.class_name);
	report_text(report, "rule", path->terms.rule);
	report_text(report, "sl_source", sl_source(&path->terms));
	report_uint(report, "mtu", mtu_bytes(path->mtu));
	report_rate(report, "rate", rate_code_nominal(path->rate));
	report_duration(report, "lifetime", lifetime_of_code(path->lifetime));
	report_bool(report, "reversible", path->reversible);
}

static bool parse_gid(const char *text, uint8_t *gid)
{
	return inet_pton(AF_INET6, text, gid) == 1;
}

static bool find_end(struct call *call, const char *text, uint32_t *port)
{
	uint8_t gid[GID_SIZE];
	struct error error;

	if (!parse_gid(text, gid))
		return call_find_end_port(call, text, port);
	*port = sa_port_of_gid(call->console->sa, gid);
	if (*port != NONE)
		return true;
	error_as(&error, ERROR_NOT_FOUND, "no port that is up in this subnet has the GID %s",
		 sa_gid_text(gid).text);
	call_pass_on(call, &error);
	return false;
}

static struct traffic read_options(const struct request *request)
{
	return (struct traffic){
		.pkey = request_number(request, "--pkey", 0),
		.qos_class = request_number(request, "--qos-class", 0),
		.service_id = request_number(request, "--service-id", 0),
		.names_pkey = request_option(request, "--pkey"),
		.has_qos_class = request_option(request, "--qos-class"),
		.has_service_id = request_option(request, "--service-id"),
	};
}

static bool find_path(struct call *call, struct traffic *traffic, struct sa_path *path)
{
	struct sa *sa = call->console->sa;
	const char *to = call->request.operands.at[1];
	uint8_t gid[GID_SIZE];
	bool is_remote = parse_gid(to, gid) && !sa_is_local_gid(sa, gid);
	struct error error;

	if (!find_end(call, call->request.operands.at[0], &traffic->source))
		return false;
	if (!is_remote && !find_end(call, to, &traffic->destination))
		return false;

	bool found = is_remote ? sa_find_remote_path(sa, traffic, gid, path, &error)
			       : sa_find_path(sa, traffic, path, &error);

	if (!found)
		call_pass_on(call, &error);
	return found;
}

void command_path(struct call *call)
{
	struct traffic traffic = read_options(&call->request);
	struct sa_path path;

	if (!call_needs_view(call) || !find_path(call, &traffic, &path))
		return;
	report_terms(call, &traffic, &path);

	struct trace *trace = call_state(call, sizeof(*trace), release_trace);

	trace->client.done = on_vl_table;
	trace->engine = call->sm->engine;
	trace->sl = path.sl;
	for (uint32_t i = 0; i < path.route.count; i++) {
		uint32_t from = path.route.ports[i],
			 to = call->sm->view.fabric->ports.at[from].peer;

		if (to == NONE)
			continue;
		trace->hops[trace->hop_count] = (struct hop){ .from = from, .to = to };
		ask_vl(call, trace->hop_count++);
	}
	call_next(call, report_hops);
}
