/*
 * ServiceRecords. One is known by its ID, GID and P_Key, and lasts until its lease ends, it is
 * deleted, or its port goes. Its ServiceKey, if not zero, is needed to replace it, and lets the
 * holder renew or delete it from any port.
 */
#pragma once

#include "sm/sa/query.h"
#include "sm/sa/registry.h"

enum {
	SERVICE_KEY_SIZE = 16
};

struct service_record {
	uint8_t id[8];
	uint8_t gid[GID_SIZE];
	uint8_t pkey[2];
	uint8_t reserved[2];
	uint8_t lease[4];
	uint8_t key[SERVICE_KEY_SIZE];
	uint8_t name[64];
	uint8_t data[64];
};

struct service {
	struct service_record record;
	usec_t expires_at;
};

struct services *services_create(struct sa *sa);
void services_clear(struct sa *sa);

enum progress services_register(struct query *query);
enum progress services_delete(struct query *query);
enum progress services_list(struct query *query);

void services_drop_port(struct sa *sa, struct sa_client *client);

/* One that was registered with the last master. */
void services_inherit(struct sa *sa, struct sa_client *client, const struct service *service);
