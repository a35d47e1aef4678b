#include "sm/sa/query.h"

#include <stdalign.h>
#include <stdio.h>

#include "sm/sa/state.h"

enum {
	/* Room for a MultiPathRecord with 255 sources and as many destinations. */
	MAX_REQUEST_SIZE = 24 + 2 * 255 * GID_SIZE,
	MAX_SPARE_QUERIES = 256, /* kept for reuse: malloc() would take a sixth of their time */
	RMPP_TYPE_DATA = 1,
	RMPP_RETRIES = 3,
};

/* Only 'reply' is initialised. */
static struct query *allocate(struct sa *sa, size_t length)
{
	if (length == UMAD_LEN_SA_DATA && sa->spare_queries.count)
		return sa->spare_queries.at[--sa->spare_queries.count];
	return xcalloc(1, sizeof(struct query) + length);
}

struct query *query_create(struct sa *sa, const struct mad_packet *packet)
{
	const struct umad_hdr *header = (const void *)packet->mad;
	size_t given = MIN(packet->length - SA_HEADER_SIZE, MAX_REQUEST_SIZE);
	size_t length = MAX(given, UMAD_LEN_SA_DATA);
	struct query *query = allocate(sa, length);

	*query = (struct query){
		.reply = query->reply,
		.sa = sa,
		.sm = sa->sm,
		.address = packet->address,
		.method = header->method,
		.port = NONE,
		.modifier = be32toh(header->attr_mod),
		.tid = be64toh(header->tid),
		.mask = get_be64(packet->mad + SA_MASK_OFFSET),
		.length = length,
	};
	memcpy(query->header, header, MAD_HEADER_SIZE);
	memcpy(query->record, packet->mad + SA_HEADER_SIZE, given);
	memset(query->record + given, 0, length - given);
	return query;
}

void query_restart(struct query *query)
{
	if (query->reads.pending)
		mad_engine_cancel(query->sm->engine, &query->reads);
	if (query->reply.length && query->reply.space <= MAD_SIZE)
		buffer_truncate(&query->reply, 0);
	else if (query->reply.length)
		buffer_free(&query->reply);
	query->count = query->cursor.outer = query->cursor.inner = 0;
}

static void destroy(struct query *query)
{
	buffer_free(&query->reply);
	free(query);
}

void query_free(struct query *query)
{
	query_restart(query);
	if (query->length == UMAD_LEN_SA_DATA && query->sa->spare_queries.count < MAX_SPARE_QUERIES)
		vec_push(&query->sa->spare_queries, query);
	else
		destroy(query);
}

void query_free_spares(struct sa *sa)
{
	vec_foreach(query, &sa->spare_queries)
		destroy(*query);
	vec_free(&sa->spare_queries);
}

bool query_matches(struct query *query, const void *record)
{
	query->work++;
	return layout_mismatch(query->layout, query->mask, query->flags, query->record, record) ==
	       NONE;
}

static void reserve_header(struct query *query)
{
	static const uint8_t blank[SA_HEADER_SIZE];

	if (!query->reply.length)
		buffer_add(&query->reply, blank, sizeof(blank));
}

void query_add(struct query *query, const void *record)
{
	size_t limit = query->sm->config->max_reply_size;

	if (query->status)
		return;
	if (query->count && query->reply.length + query->layout->size > limit) {
		query_refuse(query, UMAD_SA_STATUS_NO_RESOURCES,
			     "the reply is over max_reply_size, %zu bytes, after %u records", limit,
			     query->count);
		return;
	}
	reserve_header(query);
	buffer_add(&query->reply, record, query->layout->size);
	query->count++;
}

void query_offer(struct query *query, const void *record)
{
	if (query_matches(query, record))
		query_add(query, record);
}

struct label query_sender_name(const struct sm *sm, uint16_t lid)
{
	uint32_t port = assigned_port_by_lid(&sm->assigned, lid);

	return port == NONE ? text_label("LID %u", lid)
			    : fabric_port_name(&sm->subnet.fabric, port);
}

enum progress query_fail(struct query *query, unsigned code)
{
	query->status = code << 8;
	return QUERY_DONE;
}

static const char *method_name(uint8_t method)
{
	if (method == UMAD_METHOD_SET)
		return "Set";
	return method == UMAD_SA_METHOD_DELETE ? "Delete" : "query";
}

enum progress query_refuse(struct query *query, unsigned code, const char *format, ...)
{
	struct error why;
	va_list args;

	va_start(args, format);
	vsnprintf(why.text, sizeof(why.text), format, args);
	va_end(args);
	/* Hosts probe for what may not be there as a matter of course. */
	sm_log_limited(query->sm, query->refusals,
		       code == UMAD_SA_STATUS_NO_RECORDS ? LOG_INFO : LOG_WARNING,
		       "refused %s %s from %s: %s", query->layout->name, method_name(query->method),
		       query_sender_name(query->sm, query->address.lid).text, why.text);
	return query_fail(query, code);
}

bool query_requires(struct query *query, uint64_t components)
{
	uint64_t missing = components & ~query->mask;

	if (missing)
		query_refuse(query, UMAD_SA_STATUS_INSUF_COMPS,
			     "%s is missing: the component mask is 0x%" PRIx64
			     ", and must include 0x%" PRIx64,
			     query->layout->components[__builtin_ctzll(missing)].name, query->mask,
			     components);
	return !missing;
}

static void fill_header(const struct query *query, uint8_t *mad)
{
	struct umad_hdr *header = (void *)mad;

	memcpy(mad, query->header, MAD_HEADER_SIZE);
	header->method = query->method == UMAD_METHOD_SET ? UMAD_METHOD_GET_RESP
							  : query->method | UMAD_METHOD_RESP_MASK;
	header->status = htobe16(query->status);
	if (query->method == UMAD_SA_METHOD_GET_MULTI && !query->status)
		header->attr_id = htobe16(UMAD_SA_ATTR_PATH_REC);
	if (!query->status)
		put_be16(mad + SA_STRIDE_OFFSET, query->layout->size / 8);
	put_be64(mad + SA_MASK_OFFSET, query->mask);
}

/* A failure needs no handling: the host asks again, or has the reply to its first try coming. */
static void send_to_requester(const struct query *query, uint8_t *mad, size_t length,
			      unsigned retries)
{
	struct transport *transport = query->sm->transport;
	struct mad_packet packet = { .address = query->address, .mad = mad, .length = length };

	fill_header(query, mad);
	transport->send(transport, &packet, 0, retries);
}

static void send_table(struct query *query)
{
	reserve_header(query);

	struct umad_rmpp_hdr *rmpp = (void *)(query->reply.data + MAD_HEADER_SIZE);

	rmpp->rmpp_version = UMAD_RMPP_VERSION;
	rmpp->rmpp_type = RMPP_TYPE_DATA;
	rmpp->rmpp_rtime_flags = UMAD_RMPP_FLAG_ACTIVE;
	send_to_requester(query, (uint8_t *)query->reply.data, query->reply.length, RMPP_RETRIES);
}

static void send_single(const struct query *query)
{
	alignas(8) uint8_t mad[MAD_SIZE] = { 0 };

	if (!query->status)
		memcpy(mad + SA_HEADER_SIZE, query_record_at(query, 0), query->layout->size);
	else if (query->layout == &member_layout) /* mlx4 finds its request by the MGID */
		memcpy(mad + SA_HEADER_SIZE, query->record, member_layout.size);
	send_to_requester(query, mad, sizeof(mad), 0);
}

void query_send_reply(struct query *query)
{
	struct sa_stats *stats = &query->sa->stats;

	if (!query->status && !query_wants_table(query) && query->count != 1)
		query_fail(query, query->count ? UMAD_SA_STATUS_TOO_MANY_RECORDS
					       : UMAD_SA_STATUS_NO_RECORDS);
	if (query->status)
		stats->refused++;
	else if (query->layout == &path_layout || query->layout == &multipath_layout)
		stats->path_records += query->count;

	if (query->status || !query_wants_table(query))
		send_single(query);
	else
		send_table(query);
}
