#include "mad/umad/ports.h"

#include <dirent.h>
#include <endian.h>
#include <limits.h>
#include <stdio.h>

#include "mad/wire.h"
#include "util/file.h"

enum {
	ANY_NUMBER = -1,
	CAP_SM_DISABLED = 1 << 10,
	PHYSICAL_LINK_UP = 5,
};

/* Each part that is set must match. */
struct filter {
	uint64_t guid;
	struct label device;
	int number;
};

struct label hca_port_name(const struct hca_port *port)
{
	return text_label("%s port %d", port->device, port->number);
}

static struct filter parse_filter(const char *wanted)
{
	struct filter filter = { .number = ANY_NUMBER };
	uint64_t number;

	if (!wanted || text_parse_guid(wanted, &number)) {
		filter.guid = wanted ? number : 0;
		return filter;
	}
	filter.device = text_label("%s", wanted);

	char *colon = strrchr(filter.device.text, ':');

	if (colon && text_parse_number(colon + 1, &number) && number <= UINT8_MAX) {
		*colon = '\0';
		filter.number = number;
	}
	return filter;
}

static bool matches(const struct filter *filter, const struct hca_port *port)
{
	return (!filter->guid || filter->guid == port->guid) &&
	       (!filter->device.text[0] || !strcmp(filter->device.text, port->device)) &&
	       (filter->number == ANY_NUMBER || filter->number == port->number);
}

static void add_port(hca_port_vec *ports, const umad_ca_t *device, const umad_port_t *found)
{
	struct hca_port *port = vec_add(ports);

	memcpy(port->device, device->ca_name, sizeof(port->device) - 1);
	port->number = found->portnum;
	port->guid = be64toh(found->port_guid);
	/* libibumad says "IB" when the kernel does not name the link layer. */
	port->infiniband =
		!strcmp(found->link_layer, "InfiniBand") || !strcmp(found->link_layer, "IB");
	port->sm_disabled = be32toh(found->capmask) & CAP_SM_DISABLED;
	port->link_up =
		device->node_type == IB_NODE_SWITCH || found->phys_state == PHYSICAL_LINK_UP;
}

static void add_device(hca_port_vec *ports, const char *name)
{
	umad_ca_t device = { 0 };

	if (umad_get_ca(name, &device) < 0)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(device.ports); i++)
		if (device.ports[i])
			add_port(ports, &device, device.ports[i]);
	umad_release_ca(&device);
}

static int compare_ports(const void *left, const void *right)
{
	const struct hca_port *a = left, *b = right;
	int order = strverscmp(a->device, b->device);

	return order ? order : COMPARE(a->number, b->number);
}

static hca_port_vec list_ports(void)
{
	struct umad_device_node *devices = umad_get_ca_device_list();
	hca_port_vec ports = { 0 };

	for (const struct umad_device_node *device = devices; device; device = device->next)
		add_device(&ports, device->ca_name);
	umad_free_ca_device_list(devices);
	vec_sort(&ports, compare_ports);
	return ports;
}

/* libibumad lists no iWARP device. It does read the node type before it gives up on one. */
static bool is_other_transport(const char *name)
{
	umad_ca_t device = { 0 };
	int failure = umad_get_ca(name, &device);
	bool other = device.node_type > IB_NODE_ROUTER;

	if (!failure)
		umad_release_ca(&device);
	return other;
}

/* The other half of a multi-plane adapter: the same GUID, with QP0 if this one has none. */
static const struct hca_port *other_half(const hca_port_vec *ports, const struct hca_port *port)
{
	const struct hca_port *half = NULL;

	vec_foreach(other, ports)
		if (other->infiniband && other->guid == port->guid &&
		    other->sm_disabled != port->sm_disabled && (!half || !half->link_up))
			half = other;
	return half;
}

static bool has_umad_device(const struct hca_port *port)
{
	char path[PATH_MAX];

	return !umad_get_issm_path(port->device, port->number, path, sizeof(path));
}

static bool attribute_is(const char *umad, const char *attribute, const char *value)
{
	char *path = xasprintf(SYS_INFINIBAND_MAD "/%s/%s", umad, attribute);
	struct buffer text = { 0 };
	bool same = !file_read(path, sizeof(struct label), &text) && text.length &&
		    !strcmp(text_trim(text.data), value);

	buffer_free(&text);
	free(path);
	return same;
}

static int is_past_limit(const struct dirent *entry)
{
	uint64_t number;

	return !strncmp(entry->d_name, "umad", strlen("umad")) &&
	       text_parse_number(entry->d_name + strlen("umad"), &number) &&
	       number >= UMAD_MAX_PORTS;
}

/* libibumad says the same of a device that it does not look at as of one that is missing. */
static void explain_no_umad_device(const struct hca_port *port, struct error *error)
{
	struct dirent **entries = NULL;
	int count = scandir(SYS_INFINIBAND_MAD, &entries, is_past_limit, NULL);

	error_set(error, "%s has no umad device; is the ib_umad module loaded?",
		  hca_port_name(port).text);
	for (int i = 0; i < count; i++) {
		const char *umad = entries[i]->d_name;

		if (attribute_is(umad, SYS_IB_MAD_DEV, port->device) &&
		    attribute_is(umad, SYS_IB_MAD_PORT, text_label("%d", port->number).text))
			error_set(error,
				  "%s is %.16s, past libibumad's limit of %d devices; have fewer "
				  "RDMA ports or virtual functions made before it",
				  hca_port_name(port).text, umad, UMAD_MAX_PORTS);
		free(entries[i]);
	}
	free(entries);
}

static enum hca_result judge(const hca_port_vec *ports, const struct hca_port *port,
			     struct hca_choice *choice, struct error *error)
{
	const struct hca_port *half = other_half(ports, port);
	struct label name = hca_port_name(port);

	if (!port->infiniband) {
		error_set(error,
			  "%s runs Ethernet (RoCE), which has no subnet manager; name an "
			  "InfiniBand port",
			  name.text);
		return HCA_UNUSABLE;
	}
	if (port->sm_disabled && !half) {
		error_set(error,
			  "%s may not run a subnet manager: it is a virtual function, or a "
			  "multi-plane port with no SMI device",
			  name.text);
		return HCA_UNUSABLE;
	}
	choice->smi = port->sm_disabled ? *half : *port;
	choice->gsi = half && half->sm_disabled ? *half : *port;
	if (!choice->smi.link_up)
		error_set(error, "%s has no link", name.text);
	else if (!has_umad_device(&choice->smi))
		explain_no_umad_device(&choice->smi, error);
	else if (!has_umad_device(&choice->gsi))
		explain_no_umad_device(&choice->gsi, error);
	else
		return HCA_READY;
	return HCA_NOT_YET;
}

static enum hca_result explain_absence(const hca_port_vec *ports, const char *wanted,
				       const struct filter *filter, struct error *error)
{
	if (!wanted) {
		error_set(error, "this host has no InfiniBand port that can run a subnet manager");
		return HCA_NOT_YET;
	}
	vec_foreach(port, ports) {
		if (!strcmp(port->device, filter->device.text)) {
			error_set(error, "%s has no port %d", port->device, filter->number);
			return HCA_UNUSABLE;
		}
	}
	if (filter->device.text[0] && is_other_transport(filter->device.text)) {
		error_set(error,
			  "%s runs Ethernet (iWARP), which has no subnet manager; name an "
			  "InfiniBand port",
			  filter->device.text);
		return HCA_UNUSABLE;
	}
	error_set(error, "%s is not on this host", wanted);
	return HCA_NOT_YET;
}

/* Ready, then with a link, and then the rest. */
static int merit(const struct hca_candidate *candidate)
{
	return candidate->ready + candidate->choice.smi.link_up;
}

/* The halves and planes of one adapter port share a GUID, and count once. */
static void add_candidate(hca_candidate_vec *candidates, const struct hca_candidate *candidate)
{
	vec_foreach(known, candidates) {
		if (known->choice.smi.guid == candidate->choice.smi.guid) {
			if (merit(candidate) > merit(known))
				*known = *candidate;
			return;
		}
	}
	vec_push(candidates, *candidate);
}

static int compare_candidates(const void *left, const void *right)
{
	const struct hca_candidate *a = left, *b = right;
	int order = COMPARE(merit(b), merit(a));

	return order ? order : compare_ports(&a->choice.gsi, &b->choice.gsi);
}

static enum hca_result survey(const hca_port_vec *ports, const char *wanted,
			      hca_candidate_vec *candidates, struct error *error)
{
	struct filter filter = parse_filter(wanted);
	bool refused = false;

	vec_foreach(port, ports) {
		struct hca_candidate candidate = { 0 };

		if (!matches(&filter, port))
			continue;

		enum hca_result result = judge(ports, port, &candidate.choice, &candidate.why);

		candidate.ready = result == HCA_READY;
		if (result != HCA_UNUSABLE) {
			add_candidate(candidates, &candidate);
		} else if (!refused) {
			*error = candidate.why;
			refused = true;
		}
	}
	if (candidates->count) {
		vec_sort(candidates, compare_candidates);
		*error = candidates->at[0].why;
		return candidates->at[0].ready ? HCA_READY : HCA_NOT_YET;
	}
	/* With no port named, an unusable one is no reason to stop: another may appear. */
	if (wanted && refused)
		return HCA_UNUSABLE;
	return explain_absence(ports, wanted, &filter, error);
}

enum hca_result hca_find(const char *wanted, hca_candidate_vec *candidates, struct error *error)
{
	hca_port_vec ports = list_ports();
	enum hca_result result = survey(&ports, wanted, candidates, error);

	vec_free(&ports);
	return result;
}
