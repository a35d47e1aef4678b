#include "sm/sa/path_record.h"

#include "sm/sa/access.h"
#include "sm/sa/groups.h"
#include "sm/sa/path.h"
#include "sm/sa/state.h"

/* From 'raw_flow_hop' to 'lifetime', a MultiPathRecord has the same fields. */
struct path_fields {
	uint8_t raw_flow_hop[4];
	uint8_t traffic_class;
	uint8_t reversible_count;
	uint8_t pkey[2];
	uint8_t qos_class_sl[2];
	uint8_t mtu, rate, lifetime;
};

struct path_record {
	uint8_t service_id[8];
	uint8_t dgid[GID_SIZE], sgid[GID_SIZE];
	uint8_t dlid[2], slid[2];
	struct path_fields fields;
	uint8_t preference;
	uint8_t reserved[6];
};

struct multipath_record {
	struct path_fields fields;
	uint8_t service_id_high;
	uint8_t independence;
	uint8_t source_count, destination_count;
	uint8_t service_id_low[7];
	uint8_t gids[][GID_SIZE];
};

enum path_component {
	PATH_SERVICE_ID_HIGH,
	PATH_SERVICE_ID_LOW,
	PATH_DGID,
	PATH_SGID,
	PATH_DLID,
	PATH_SLID,
	PATH_RAW_TRAFFIC,
	PATH_TCLASS = 10,
	PATH_REVERSIBLE,
	PATH_NUMB_PATH,
	PATH_PKEY,
	PATH_QOS_CLASS,
	PATH_SL,
	PATH_MTU = 17,
	PATH_RATE = 19,
	PATH_LIFETIME = 21,
};

enum multipath_component {
	MULTIPATH_SERVICE_ID_HIGH = 16,
	MULTIPATH_SGID_COUNT = 19,
	MULTIPATH_DGID_COUNT,
	MULTIPATH_SERVICE_ID_LOW,
};

enum {
	REVERSIBLE = 0x80,
	MAX_PATHS = 0x7f, /* what NumbPath can say; one more pair of LIDs is tried */
	MULTICAST_PREFIX = 0xff,
	ROUTED_HOP_LIMIT = 255,
};

/* One end of the paths that are asked for. */
struct end {
	uint32_t port;
	uint16_t lid;	    /* 0 for any of the port's */
	const uint8_t *gid; /* as asked, which may be an alias; NULL for the port's own */
};

struct search {
	struct query *query;
	struct path_request request;
	struct end source, destination;
	uint8_t traffic_class;
	unsigned wanted; /* how many paths */
};

/* 'mask' is that of a PathRecord. */
static void read_terms(struct search *search, uint64_t mask, const struct path_fields *fields,
		       uint64_t service_id)
{
	const struct query *query = search->query;
	struct path_request *request = &search->request;
	struct traffic *traffic = &request->traffic;
	unsigned count =
		mask & COMPONENT(PATH_NUMB_PATH) ? fields->reversible_count & MAX_PATHS : 0;

	search->wanted = !query_wants_table(query) ? 1 : count ? count : MAX_PATHS;
	search->traffic_class = mask & COMPONENT(PATH_TCLASS) ? fields->traffic_class : 0;
	traffic->has_service_id =
		mask & (COMPONENT(PATH_SERVICE_ID_HIGH) | COMPONENT(PATH_SERVICE_ID_LOW));
	traffic->service_id = traffic->has_service_id ? service_id : 0;
	traffic->names_pkey = mask & COMPONENT(PATH_PKEY);
	traffic->pkey = get_be16(fields->pkey);
	if (mask & COMPONENT(PATH_QOS_CLASS)) {
		traffic->has_qos_class = true;
		traffic->qos_class = get_be16(fields->qos_class_sl) >> 4;
	} else if (traffic->has_service_id && mask & COMPONENT(PATH_TCLASS)) {
		/* Where rdma_cm puts the type of service for IPv6. */
		traffic->has_qos_class = true;
		traffic->qos_class = fields->traffic_class;
	}
	request->witness = query->trusted ? NONE : query->port;
	request->names_sl = mask & COMPONENT(PATH_SL);
	request->sl = fields->qos_class_sl[1] % SL_COUNT;
	request->must_reverse =
		mask & COMPONENT(PATH_REVERSIBLE) && fields->reversible_count & REVERSIBLE;
	request->mtu = constraint_read(SCALE_MTU, mask, PATH_MTU, fields->mtu);
	request->rate = constraint_read(SCALE_RATE, mask, PATH_RATE, fields->rate);
	request->lifetime = constraint_read(SCALE_LIFETIME, mask, PATH_LIFETIME, fields->lifetime);
}

static void put_end(const struct sm *sm, const struct end *end, uint8_t *gid)
{
	if (end->gid)
		memcpy(gid, end->gid, GID_SIZE);
	else
		access_put_gid(sm, sm->subnet.fabric.ports.at[end->port].guid, gid);
}

/* Linux takes any HopLimit but 0 to mean that the path needs a GRH. */
static void fill_record(const struct search *search, const struct sa_path *path,
			struct path_record *record)
{
	const struct traffic *traffic = &search->request.traffic;
	struct path_fields *fields = &record->fields;

	put_be64(record->service_id, traffic->service_id);
	put_end(search->query->sm, &search->destination, record->dgid);
	/*
	 * A port answers to its link-local GID here, but its host knows only the one with the
	 * subnet's prefix, and rejects a connection to any other. Neighbour caches still hold
	 * link-local GIDs after the prefix has changed.
	 */
	if (get_be64(record->dgid) == LINK_LOCAL_PREFIX)
		put_be64(record->dgid, search->query->sm->config->prefix);
	put_end(search->query->sm, &search->source, record->sgid);
	put_be16(record->dlid, path->dlid);
	put_be16(record->slid, path->slid);
	put_be32(fields->raw_flow_hop, path->prefix_route ? ROUTED_HOP_LIMIT : 0);
	fields->traffic_class = search->traffic_class;
	fields->reversible_count = path->reversible ? REVERSIBLE : 0;
	put_be16(fields->pkey, path->pkey);
	put_be16(fields->qos_class_sl, traffic->qos_class << 4 | path->sl);
	fields->mtu = constraint_exactly(path->mtu);
	fields->rate = constraint_exactly(path->rate);
	fields->lifetime = constraint_exactly(path->lifetime);
}

/* Returns how many LIDs the end may use, and the first. */
static unsigned lids_of(const struct sm *sm, const struct end *end, uint16_t *first)
{
	const struct port_assignment *port = &sm->assigned.ports.at[end->port];

	*first = end->lid ? end->lid : port->lid;
	return end->lid ? 1 : 1 << port->lmc;
}

/*
 * Adds the paths between the two ends, and returns how many. With LMC, each round uses every LID
 * of the end that has more just once, so the first paths are the most independent.
 */
static unsigned add_paths(struct search *search, struct error *why)
{
	struct query *query = search->query;
	struct path_request *request = &search->request;
	uint16_t slid, dlid;
	unsigned sources = lids_of(query->sm, &search->source, &slid);
	unsigned destinations = lids_of(query->sm, &search->destination, &dlid);
	unsigned tries = MIN(sources * destinations, MAX_PATHS + 1), found = 0;

	request->traffic.source = search->source.port;
	request->traffic.destination = search->destination.port;
	for (unsigned i = 0; i < tries && found < search->wanted; i++) {
		unsigned round = i / MAX(sources, destinations);
		struct path_record record = { .preference = round };
		struct sa_path path;

		request->slid = slid + (sources > destinations ? i : i + round) % sources;
		request->dlid = dlid + (sources > destinations ? i + round : i) % destinations;
		query->work++;
		if (!path_compute(query->sa, request, &path, why))
			continue;
		fill_record(search, &path, &record);
		query_add(query, &record);
		found++;
	}
	return found;
}

static bool sees_both(const struct search *search)
{
	return access_sees_port(search->query, search->source.port) &&
	       access_sees_port(search->query, search->destination.port);
}

/* Makes a router stand for a destination in another subnet. */
static enum router_outcome choose_router(struct search *search, struct error *why)
{
	struct path_request *request = &search->request;
	struct end *destination = &search->destination;

	request->traffic.source = search->source.port;
	lids_of(search->query->sm, &search->source, &request->slid);
	search->query->work++;

	enum router_outcome outcome =
		routers_choose(search->query->sa, destination->gid, destination->lid, request, why);

	if (outcome == ROUTER_FOUND)
		destination->port = request->traffic.destination;
	return outcome;
}

static bool is_remote(const struct query *query, const struct end *end)
{
	return end->gid && routers_have_route(query->sm->config, end->gid);
}

/* Each end is named by its GID, its LID or both; it is NONE if they name no port, or two. */
static struct end read_end(const struct query *query, unsigned gid_component, const uint8_t *gid,
			   unsigned lid_component, const uint8_t *lid)
{
	struct end end = { .port = NONE };

	if (query_has(query, gid_component)) {
		end.gid = gid;
		end.port = access_port_of_gid(query->sa, gid);
	}
	if (query_has(query, lid_component)) {
		uint32_t port = assigned_port_by_lid(&query->sm->assigned, get_be16(lid));
		bool agrees = !end.gid || port == end.port;

		end.lid = get_be16(lid);
		end.port = agrees && access_is_addressable(query->sm, port) ? port : NONE;
	}
	return end;
}

static enum progress refuse_end(struct query *query, const char *side, const struct end *end)
{
	if (!end->gid)
		return query_refuse(query, UMAD_SA_STATUS_NO_RECORDS, "no port has %sLID %u", side,
				    end->lid);
	if (!access_is_local_gid(query->sm, end->gid))
		return query_refuse(
			query, UMAD_SA_STATUS_INVALID_GID,
			"%sGID %s is outside this subnet, whose prefix is 0x%016" PRIx64, side,
			sa_gid_text(end->gid).text, query->sm->config->prefix);
	return query_refuse(query, UMAD_SA_STATUS_NO_RECORDS, "no port has %sGID %s%s", side,
			    sa_gid_text(end->gid).text, end->lid ? " and that LID" : "");
}

/* A table of no records is a success. */
static enum progress forgive_empty_table(struct query *query)
{
	if (query_wants_table(query) && query->status >> 8 == UMAD_SA_STATUS_NO_RECORDS)
		query->status = 0;
	return QUERY_DONE;
}

static enum progress list_one_pair(struct search *search)
{
	struct query *query = search->query;
	const struct port_assignment *ports = query->sm->assigned.ports.at;
	struct error why;

	if (!sees_both(search))
		error_set(&why, "the sender shares no partition with one end of the path");
	else if (add_paths(search, &why))
		return QUERY_DONE;

	/* A refusal is final to the host, so give a port that is being set up time to get there. */
	if (!(ports[search->source.port].in_service &&
	      ports[search->destination.port].in_service) &&
	    !sm_is_converged(query->sm))
		return QUERY_LATER;
	query_refuse(query, UMAD_SA_STATUS_NO_RECORDS, "%s", why.text);
	return forgive_empty_table(query);
}

static enum progress list_remote(struct search *search)
{
	struct query *query = search->query;
	struct error why;

	if (!access_sees_port(query, search->source.port)) {
		query_refuse(query, UMAD_SA_STATUS_NO_RECORDS,
			     "the sender shares no partition with the source of the path");
		return forgive_empty_table(query);
	}

	enum router_outcome outcome = choose_router(search, &why);

	if (outcome == ROUTER_FOUND)
		return list_one_pair(search);
	if (!sm_is_converged(query->sm))
		return QUERY_LATER; /* a router may be on its way up */
	query_refuse(query,
		     outcome == ROUTER_NONE_IS_UP ? UMAD_SA_STATUS_INVALID_GID
						  : UMAD_SA_STATUS_NO_RECORDS,
		     "%s", why.text);
	return forgive_empty_table(query);
}

/* The first addressable port from *cursor on that the end stands for; false if there is none. */
static bool seek_end(const struct sm *sm, struct end *end, uint32_t *cursor)
{
	if (end->port != NONE)
		return !*cursor;
	while (*cursor < port_count(&sm->core) && !access_is_addressable(sm, *cursor))
		++*cursor;
	end->port = *cursor;
	return *cursor < port_count(&sm->core);
}

static enum progress list_next_pair(struct search *search)
{
	struct query *query = search->query;

	if (!seek_end(query->sm, &search->source, &query->cursor.outer))
		return QUERY_DONE;
	if (!access_sees_port(query, search->source.port) ||
	    !seek_end(query->sm, &search->destination, &query->cursor.inner)) {
		query->cursor.outer++;
		query->cursor.inner = 0;
		return QUERY_MORE;
	}
	if (access_sees_port(query, search->destination.port))
		add_paths(search, NULL);
	query->cursor.inner++;
	return QUERY_MORE;
}

static enum progress list_next_source_of_remote(struct search *search)
{
	struct query *query = search->query;

	if (!seek_end(query->sm, &search->source, &query->cursor.outer))
		return QUERY_DONE;
	if (access_sees_port(query, search->source.port) &&
	    choose_router(search, NULL) == ROUTER_FOUND && sees_both(search))
		add_paths(search, NULL);
	query->cursor.outer++;
	return QUERY_MORE;
}

/* A path to a multicast group has the group's own terms. */
static enum progress list_group(struct search *search, const struct path_record *asked)
{
	struct query *query = search->query;
	const struct path_request *request = &search->request;
	const struct group *found = groups_find(query->sa, asked->dgid);
	struct path_record record = { 0 };

	if (!groups_have_started(query->sa))
		return QUERY_LATER;
	if (search->source.port == NONE)
		search->source.port = query->port;
	if (!found || !access_sees_port(query, search->source.port))
		return QUERY_DONE;

	const struct sa_group *group = &found->public;
	struct sa_path path = { .dlid = group->mlid,
				.pkey = group->pkey,
				.sl = group->sl,
				.mtu = group->mtu,
				.rate = group->rate,
				.lifetime = group->lifetime };

	if (!access_sees_partition(query, group->pkey) ||
	    !access_key(query->sa, search->source.port, group->pkey) ||
	    (request->traffic.names_pkey && (request->traffic.pkey | PKEY_FULL) != group->pkey) ||
	    (request->names_sl && request->sl != group->sl) ||
	    !constraint_accepts(request->mtu, group->mtu) ||
	    !constraint_accepts(request->rate, group->rate) ||
	    !constraint_accepts(request->lifetime, group->lifetime))
		return QUERY_DONE;
	lids_of(query->sm, &search->source, &path.slid);
	search->traffic_class = group->traffic_class;
	fill_record(search, &path, &record);
	put_be32(record.fields.raw_flow_hop, group->flow_label << 8 | group->hop_limit);
	query_add(query, &record);
	return QUERY_DONE;
}

enum progress path_record_list(struct query *query)
{
	const struct path_record *asked = (const void *)query->record;
	bool names_source = query_has(query, PATH_SGID) || query_has(query, PATH_SLID);
	bool names_destination = query_has(query, PATH_DGID) || query_has(query, PATH_DLID);
	struct search search = {
		.query = query,
		.source = read_end(query, PATH_SGID, asked->sgid, PATH_SLID, asked->slid),
		.destination = read_end(query, PATH_DGID, asked->dgid, PATH_DLID, asked->dlid),
	};

	read_terms(&search, query->mask, &asked->fields, get_be64(asked->service_id));
	if (names_source && search.source.port == NONE)
		refuse_end(query, "S", &search.source);
	else if (search.destination.gid && asked->dgid[0] == MULTICAST_PREFIX)
		return list_group(&search, asked);
	else if (is_remote(query, &search.destination))
		return names_source ? list_remote(&search) : list_next_source_of_remote(&search);
	else if (names_destination && search.destination.port == NONE)
		refuse_end(query, "D", &search.destination);
	else if (names_source && names_destination)
		return list_one_pair(&search);
	else
		return list_next_pair(&search);
	return forgive_empty_table(query);
}

static bool check_multipath(struct query *query, const struct multipath_record *asked)
{
	unsigned count = asked->source_count + asked->destination_count;

	if (!query_has(query, MULTIPATH_SGID_COUNT) || !query_has(query, MULTIPATH_DGID_COUNT))
		query_refuse(query, UMAD_SA_STATUS_INSUF_COMPS,
			     "SGIDCount and DGIDCount are needed, but the mask is 0x%" PRIx64,
			     query->mask);
	else if (!asked->source_count || !asked->destination_count ||
		 sizeof(*asked) + count * GID_SIZE > query->length)
		query_refuse(query, UMAD_SA_STATUS_REQ_INVALID,
			     "SGIDCount is %u and DGIDCount %u, in a record of %u bytes",
			     asked->source_count, asked->destination_count, query->length);
	for (unsigned i = 0; i < count && !query->status; i++) {
		uint32_t port = access_port_of_gid(query->sa, asked->gids[i]);

		if (i >= asked->source_count &&
		    routers_have_route(query->sm->config, asked->gids[i]))
			continue;
		if (port == NONE || !access_sees_port(query, port))
			query_refuse(query, UMAD_SA_STATUS_INVALID_GID, "no port has GID %s",
				     sa_gid_text(asked->gids[i]).text);
	}
	return !query->status;
}

static struct end listed_end(const struct query *query, const uint8_t *gid)
{
	return (struct end){ .port = access_port_of_gid(query->sa, gid), .gid = gid };
}

/* NumbPath counts for the whole reply, and is shared out among the pairs that are left. */
enum progress path_record_list_multi(struct query *query)
{
	const struct multipath_record *asked = (const void *)query->record;
	unsigned pair = query->cursor.outer++;
	unsigned pairs = asked->source_count * asked->destination_count;
	uint64_t mask = (query->mask & (COMPONENT(MULTIPATH_SERVICE_ID_HIGH) - 1))
			<< PATH_RAW_TRAFFIC;
	uint8_t service_id[8] = { asked->service_id_high };
	struct search search = { .query = query };

	if (!pair && !check_multipath(query, asked))
		return QUERY_DONE;
	if (query_has(query, MULTIPATH_SERVICE_ID_HIGH) ||
	    query_has(query, MULTIPATH_SERVICE_ID_LOW))
		mask |= COMPONENT(PATH_SERVICE_ID_LOW);
	memcpy(service_id + 1, asked->service_id_low, sizeof(asked->service_id_low));
	read_terms(&search, mask, &asked->fields, get_be64(service_id));
	if (pair >= pairs || query->count >= search.wanted)
		return QUERY_DONE;
	search.wanted = DIV_ROUND_UP(search.wanted - query->count, pairs - pair);
	search.source = listed_end(query, asked->gids[pair % asked->source_count]);
	search.destination =
		listed_end(query, asked->gids[asked->source_count + pair / asked->source_count]);
	if (search.source.port != NONE && is_remote(query, &search.destination))
		choose_router(&search, NULL);
	if (search.source.port != NONE && search.destination.port != NONE && sees_both(&search))
		add_paths(&search, NULL);
	return QUERY_MORE;
}
