/* Which port a request names, and what its sender may see and do. */
#pragma once

#include "qos/partitions.h"
#include "sm/sa/query.h"

#define LINK_LOCAL_PREFIX UINT64_C(0xfe80000000000000)

/*
 * On a large subnet, most of a request's time would go in waiting for its ports' P_Key tables to
 * come from memory. The first key usually settles the matter, so those are kept side by side.
 */
void access_note_port(struct sa *sa, uint32_t port);
void access_forget(struct sa *sa);

bool access_is_in_service(const struct sa *sa, uint32_t port);

/* Whether this is an end port that is cabled and has a LID. */
bool access_is_addressable(const struct sm *sm, uint32_t port);

/* The addressable port with this GUID, its own or an alias, or NONE. */
uint32_t access_port_of_guid(const struct sa *sa, uint64_t guid);

/* Hosts use the link-local prefix until they have learnt the subnet's, so both are ours. */
bool access_is_local_gid(const struct sm *sm, const uint8_t *gid);
uint32_t access_port_of_gid(const struct sa *sa, const uint8_t *gid);
void access_put_gid(const struct sm *sm, uint64_t guid, uint8_t *gid);

/* The port's key for this partition, the full one if it has both; 0 if it has none. */
uint16_t access_held_key(const struct sa *sa, uint32_t port, uint16_t pkey);

/* The same, but 0 too if the port's switch would drop packets that carry the key. */
uint16_t access_key(const struct sa *sa, uint32_t port, uint16_t pkey);

/* Whether both are in the partition, and one as a full member. A port can talk to itself. */
bool access_can_talk(const struct sa *sa, uint32_t a, uint32_t b, uint16_t pkey);

/* A trusted sender sees everything. */
bool access_sees_port(const struct query *query, uint32_t end_port);
bool access_sees_partition(const struct query *query, uint16_t pkey);

/* Refuses unless the sender is this port, or is trusted. 'field' is the one that named it. */
bool access_may_act_for(struct query *query, uint32_t port, const char *field);

/*
 * For a record that begins with a LID: moves cursor.outer to the first end port from there on that
 * the request asks for. False if none is left. One that is hidden is passed, and given as NONE.
 */
bool access_seek_port(struct query *query, uint32_t *found);

/* Turns a LID in the request's record into the base LID of its port, which it returns. */
uint32_t access_resolve_lid(const struct query *query, uint8_t *field);
