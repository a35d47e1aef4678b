#include "tests/sm/random/members.h"

#include <infiniband/umad_sa_mcm.h>

#include "lab/device/client.h"
#include "util/bytes.h"

/* What makes a host join again, when it changes. */
struct port_history {
	usec_t link_changed;
	uint32_t reregistrations;
	uint16_t lid;
};

struct member_join {
	uint32_t port;
	unsigned group;
	uint16_t mlid; /* 0 unless the last join was acknowledged */
	struct port_history at_join;
};

struct members {
	struct lab *lab;
	VEC(struct member_join) all;
};

struct members *members_create(struct lab *lab)
{
	struct members *members = xcalloc(1, sizeof(*members));

	members->lab = lab;
	return members;
}

void members_destroy(struct members *members)
{
	vec_free(&members->all);
	free(members);
}

static struct port_history history_of(const struct lab *lab, uint32_t port)
{
	return (struct port_history){ .link_changed = lab->ports[port].excused_until,
				      .reregistrations = lab->ports[port].reregistrations,
				      .lid = lab->ports[port].set.lid };
}

static bool must_rejoin(const struct lab *lab, const struct member_join *join)
{
	struct port_history now = history_of(lab, join->port);

	return !join->mlid || now.link_changed != join->at_join.link_changed ||
	       now.reregistrations != join->at_join.reregistrations || now.lid != join->at_join.lid;
}

static struct umad_sa_packet join_request(struct lab *lab, uint32_t port, unsigned group)
{
	uint64_t mask = UMAD_SA_MCM_COMP_MASK_MGID | UMAD_SA_MCM_COMP_MASK_PORT_GID |
			UMAD_SA_MCM_COMP_MASK_PKEY | UMAD_SA_MCM_COMP_MASK_JOIN_STATE;
	struct umad_sa_mcmember_record record = {
		.qkey = htobe32(IPOIB_QKEY),
		.pkey = UINT16_MAX,
		.scope_state = UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER,
	};

	if (group != MEMBERS_BROADCAST)
		mask |= UMAD_SA_MCM_COMP_MASK_QKEY | UMAD_SA_MCM_COMP_MASK_SL |
			UMAD_SA_MCM_COMP_MASK_FLOW_LABEL | UMAD_SA_MCM_COMP_MASK_TCLASS;
	put_be64(record.mgid, UINT64_C(0xff12401bffff0000));
	put_be64(record.mgid + 8, group == MEMBERS_BROADCAST ? UINT32_MAX : group);
	put_be64(record.portgid, lab->ports[port].set.prefix);
	put_be64(record.portgid + 8, lab_port_guid(lab, port));

	struct umad_sa_packet request = {
		.mad_hdr = { .base_version = UMAD_BASE_VERSION,
			     .mgmt_class = UMAD_CLASS_SUBN_ADM,
			     .class_version = UMAD_SA_CLASS_VERSION,
			     .method = UMAD_METHOD_SET,
			     .tid = htobe64(++lab->last_tid),
			     .attr_id = htobe16(UMAD_SA_ATTR_MCMEMBER_REC) },
		.comp_mask = htobe64(mask),
	};

	memcpy(request.data, &record, sizeof(record));
	return request;
}

static void send_join(struct lab *lab, struct member_join *join)
{
	struct umad_sa_packet request = join_request(lab, join->port, join->group);
	struct umad_sa_mcmember_record record = { 0 };

	join->mlid = 0;
	join->at_join = history_of(lab, join->port);
	if (lab->ports[join->port].state != LAB_ACTIVE)
		return;

	struct lab_client *client = lab_client_open(lab, join->port, 1);
	const struct mad_packet *reply = lab_client_call(client, NULL, &request, sizeof(request));

	if (reply && !((const struct umad_hdr *)reply->mad)->status)
		memcpy(&record, ((const struct umad_sa_packet *)reply->mad)->data, sizeof(record));
	lab_client_close(client);
	join->mlid = be16toh(record.mlid);
}

void members_join(struct members *members, uint32_t port, unsigned group)
{
	vec_foreach(known, &members->all) {
		if (known->port == port && known->group == group) {
			send_join(members->lab, known);
			return;
		}
	}
	vec_push(&members->all, ((struct member_join){ .port = port, .group = group }));
	send_join(members->lab, &members->all.at[members->all.count - 1]);
}

void members_rejoin(struct members *members)
{
	vec_foreach(each, &members->all)
		if (must_rejoin(members->lab, each))
			send_join(members->lab, each);
}

static unsigned copies_for(const index_vec *receivers, uint32_t port)
{
	unsigned copies = 0;

	for (uint32_t i = 0; i < receivers->count; i++)
		copies += receivers->at[i] == port;
	return copies;
}

/* A part of the fabric that no manager can reach is promised nothing. */
static bool is_in_force(struct lab *lab, const struct member_join *join)
{
	uint32_t sm = lab_reach(lab, join->port, lab->ports[join->port].set.sm_lid);

	return !must_rejoin(lab, join) && sm != NONE && lab->ports[sm].is_sm;
}

static bool is_heard(struct members *members, const struct member_join *sender, struct error *error)
{
	struct lab *lab = members->lab;
	index_vec receivers = { 0 };
	bool good = lab_flood(lab, sender->port, sender->mlid, &receivers) ||
		    error_set(error, "group %u has a loop", sender->group);

	vec_foreach(other, &members->all) {
		if (!good || other == sender || other->group != sender->group ||
		    !is_in_force(lab, other) ||
		    lab_reach(lab, sender->port, lab_lid(lab, other->port)) != other->port)
			continue;
		if (other->mlid != sender->mlid || copies_for(&receivers, other->port) != 1)
			good = error_set(error, "in group %u, %s gets %u copies of what %s sends",
					 sender->group,
					 fabric_port_name(&lab->fabric, other->port).text,
					 copies_for(&receivers, other->port),
					 fabric_port_name(&lab->fabric, sender->port).text);
	}
	vec_free(&receivers);
	return good;
}

bool members_are_heard(struct members *members, struct error *error)
{
	vec_foreach(sender, &members->all)
		if (is_in_force(members->lab, sender) && !is_heard(members, sender, error))
			return false;
	return true;
}
