#include "cli/job_hosts.h"

#include "fabric/hosts.h"
#include "util/hash.h"

enum {
	MAX_WARNING = 1024
};

/* A port that has, or had, a cable. */
struct host_port {
	const struct port *port;
	const char *description;
	uint64_t host;	/* a hash of its host's name */
	uint64_t place; /* a hash of the rest of its description, and of its number */
	uint32_t rail;
};

typedef VEC(struct host_port) host_port_vec;

struct drafting {
	struct job_draft *draft;
	const struct fabric *fabric;
	host_port_vec ports;	  /* by host, and then in the order that the host counts them */
	struct map first_by_host; /* in those */
	const job_vec *others;
	struct map former_hosts; /* by port GUID: an index into 'hosts' */
	VEC(uint64_t) hosts;
	struct map taken; /* port GUIDs */
	struct map rail_by_place, rail_by_switch;
};

/* Jobs are stored with it, so it must never change. */
static uint64_t hash_host(const char *name)
{
	return hash_name(0, name) | 1;
}

static int compare_ports(const void *first, const void *second)
{
	const struct host_port *a = first, *b = second;
	int order = COMPARE(a->host, b->host);

	if (!order)
		order = strverscmp(a->description, b->description);
	if (!order)
		order = COMPARE(a->port->number, b->port->number);
	return order ? order : COMPARE(a->port->guid, b->port->guid);
}

static void index_hosts(struct drafting *drafting, const struct names *names)
{
	const struct fabric *fabric = drafting->fabric;

	vec_foreach(node, &fabric->nodes) {
		const char *description = names_lookup(names, node->guid, node->description);
		struct label name = host_name_in(description);

		if (node->type != NODE_ADAPTER || !name.text[0] ||
		    fabric_is_inside_switch(fabric, node))
			continue;
		node_foreach_port(index, node) {
			const struct port *port = &fabric->ports.at[index];

			if (port->guid && port->last_peer != NONE)
				*vec_add(&drafting->ports) = (struct host_port){
					port, description, hash_host(name.text),
					hash_name(port->number, description + strlen(name.text)),
					NONE
				};
		}
	}
	vec_sort(&drafting->ports, compare_ports);
	for (uint32_t i = drafting->ports.count; i--;)
		map_put(&drafting->first_by_host, drafting->ports.at[i].host, i);
}

static void index_former_hosts(struct drafting *drafting)
{
	vec_foreach(job, drafting->others) {
		vec_foreach(member, &job->members) {
			if (!member->host)
				continue;
			map_put(&drafting->former_hosts, member->guid, drafting->hosts.count);
			vec_push(&drafting->hosts, member->host);
		}
	}
}

static void warn(struct drafting *drafting, const struct host_port *port, const char *why)
{
	struct buffer *warning = &drafting->draft->warning;

	if (warning->length < MAX_WARNING)
		buffer_printf(warning, "%s\"%s\" (0x%016" PRIx64 ") is left out, since %s",
			      warning->length ? "; " : "", port->description, port->port->guid,
			      why);
}

static bool has_changed_host(const struct drafting *drafting, const struct host_port *port)
{
	uint32_t index = map_get(&drafting->former_hosts, port->port->guid);

	return index != NONE && drafting->hosts.at[index] != port->host;
}

/* A port that is down is no namesake of one that is up, which has replaced it. */
static bool has_namesake(const struct drafting *drafting, uint32_t index, int step)
{
	const struct host_port *ports = drafting->ports.at, *own = &ports[index];

	for (uint32_t i = index + step; i < drafting->ports.count; i += step) {
		if (ports[i].host != own->host || ports[i].place != own->place)
			break;
		if (!has_changed_host(drafting, &ports[i]) &&
		    (ports[i].port->peer != NONE || own->port->peer == NONE))
			return true;
	}
	return false;
}

static void list_named(struct drafting *drafting, const char *name, host_port_vec *ports)
{
	uint64_t host = hash_host(name);

	for (uint32_t i = map_get(&drafting->first_by_host, host);
	     i < drafting->ports.count && drafting->ports.at[i].host == host; i++) {
		const struct host_port *port = &drafting->ports.at[i];

		if (has_changed_host(drafting, port))
			warn(drafting, port, "a job has it under another host's name");
		else if (!has_namesake(drafting, i, 1) && !has_namesake(drafting, i, -1))
			vec_push(ports, *port);
		else if (port->port->peer != NONE)
			warn(drafting, port, "another adapter has the same description");
	}
}

static void list_ports(struct drafting *drafting, const char *name, host_port_vec *ports)
{
	const struct fabric *fabric = drafting->fabric;
	uint64_t guid;

	list_named(drafting, name, ports);
	if (ports->count || !text_parse_guid(name, &guid))
		return;

	uint32_t port = map_get(&fabric->port_by_guid, guid);

	if (port != NONE && !fabric_on_switch(fabric, port) &&
	    fabric->ports.at[port].last_peer != NONE)
		*vec_add(ports) =
			(struct host_port){ .port = &fabric->ports.at[port], .rail = NONE };
}

static bool rail_is_taken(const host_port_vec *ports, uint32_t rail)
{
	vec_foreach(port, ports)
		if (port->rail == rail)
			return true;
	return false;
}

static void try_rail(host_port_vec *ports, struct host_port *port, uint32_t rail)
{
	if (port->rail == NONE && !rail_is_taken(ports, rail))
		port->rail = rail;
}

static uint32_t switch_of(const struct drafting *drafting, const struct host_port *port)
{
	return drafting->fabric->ports.at[port->port->last_peer].node;
}

/* A port joins the rail of one with its description, or else of one on its switch, or the next. */
static void choose_rails(struct drafting *drafting, host_port_vec *ports)
{
	vec_foreach(port, ports)
		try_rail(ports, port, map_get(&drafting->rail_by_place, port->place));
	vec_foreach(port, ports)
		try_rail(ports, port,
			 map_get(&drafting->rail_by_switch, switch_of(drafting, port)));
	vec_foreach(port, ports) {
		for (uint32_t rail = 0; port->rail == NONE; rail++)
			try_rail(ports, port, rail);
		map_put(&drafting->rail_by_place, port->place, port->rail);
		map_put(&drafting->rail_by_switch, switch_of(drafting, port), port->rail);
	}
}

static void add_host(struct drafting *drafting, const struct label *name, uint32_t rank)
{
	host_port_vec ports = { 0 };

	list_ports(drafting, name->text, &ports);
	if (!ports.count)
		vec_push(&drafting->draft->unknown, *name);
	if (ports.count > MAX_PORTS) {
		warn(drafting, ports.at, "its host's name is on hundreds of adapters");
		ports.count = 0;
	}
	choose_rails(drafting, &ports);
	vec_foreach(port, &ports) {
		if (map_get(&drafting->taken, port->port->guid) == NONE)
			*vec_add(&drafting->draft->job.members) =
				(struct job_member){ port->port->guid, port->host, port->rail,
						     rank };
		map_put(&drafting->taken, port->port->guid, true);
	}
	vec_free(&ports);
}

static void drafting_free(struct drafting *drafting)
{
	vec_free(&drafting->ports);
	vec_free(&drafting->hosts);
	map_free(&drafting->first_by_host);
	map_free(&drafting->former_hosts);
	map_free(&drafting->taken);
	map_free(&drafting->rail_by_place);
	map_free(&drafting->rail_by_switch);
}

static bool check_job(const struct cluster_job *job, uint32_t host_count, struct error *error)
{
	if (job->pattern == PATTERN_ALL_TO_ALL && host_count > MAX_ALL_TO_ALL_HOSTS)
		return error_as(error, ERROR_INVALID, "an all-to-all job may have at most %d hosts",
				MAX_ALL_TO_ALL_HOSTS);
	return job->members.count ||
	       error_as(error, ERROR_NOT_FOUND,
			"none of those hosts is known; a host's name is the first word of its "
			"adapters' descriptions");
}

bool job_draft_fill(struct job_draft *draft, const char *const *operands, uint32_t count,
		    const struct names *names, const struct fabric *fabric, const job_vec *others,
		    struct error *error)
{
	struct drafting drafting = { .draft = draft, .fabric = fabric, .others = others };
	label_vec hosts = { 0 };
	bool good = true;

	for (uint32_t i = 0; good && i < count; i++)
		good = hostlist_expand(operands[i], &hosts, error);
	if (good) {
		index_hosts(&drafting, names);
		index_former_hosts(&drafting);
		for (uint32_t rank = 0; rank < hosts.count; rank++)
			add_host(&drafting, &hosts.at[rank], rank);
		good = check_job(&draft->job, hosts.count, error);
	}
	drafting_free(&drafting);
	vec_free(&hosts);
	return good;
}

bool job_draft_start(struct job_draft *draft, const char *name, enum job_pattern pattern,
		     struct error *error)
{
	*draft = (struct job_draft){ .job = { .pattern = pattern, .is_new = true } };
	if (!job_name_is_valid(name))
		return error_as(
			error, ERROR_INVALID,
			"a job's name has up to %d letters, digits, dots, dashes and underscores",
			MAX_JOB_NAME);
	memcpy(draft->job.name, name, strlen(name));
	return true;
}

void job_draft_free(struct job_draft *draft)
{
	vec_free(&draft->job.members);
	vec_free(&draft->unknown);
	buffer_free(&draft->warning);
}
