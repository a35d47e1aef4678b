/* What the files that turn a document into a configuration share among themselves. */
#pragma once

#include "config/config.h"
#include "config/options.h"
#include "qos/partitions.h"

/* [group NAME] */
struct port_group {
	selector_vec ports;
};

/* [partition NAME], while it is read. */
struct partition_draft {
	struct partition partition;
	unsigned ipoib_sl;	/* NONE if it is not given */
	struct map memberships; /* by the hash of a selector */
};

struct loader {
	struct config *config;
	const char *path;
	unsigned line;		      /* for an error; 0 for the command line */
	unsigned set_on[MAX_OPTIONS]; /* the line of each option that has been set, or NONE */
	VEC(struct port_group) groups;
	struct map names;	      /* see loader_find() */
	struct map partition_by_pkey; /* those that the file defines */
	struct map pin_by_guid, pin_by_lid, group_by_mgid;
	size_t selector_count;
	uint64_t section_digest; /* of the named sections so far */
	uint32_t items;		 /* of the list that is being read */
};

/* Fills in 'object' from the defaults and entries of a section that has a name. */
bool loader_fill(struct loader *loader, enum section_id id, const struct section *section,
		 void *object, struct error *error);

/* Records what a section's name stands for, and looks it up: NONE if there is no such section. */
bool loader_define(struct loader *loader, enum section_id id, const char *name, uint32_t index,
		   struct error *error);
uint32_t loader_find(const struct loader *loader, enum section_id id, const char *name);

/* Makes the next error one about the line that set this option. */
void loader_blame(struct loader *loader, enum section_id id, const char *key);

/* An error is about loader->line, which starts as that of the section's header. */
typedef bool section_reader_fn(struct loader *loader, const struct section *section,
			       struct error *error);

/* In sections.c. */
section_reader_fn read_lids, read_group, read_partition, read_multicast, read_class, read_rule,
	read_qos;
setter_fn add_ports, add_port_criterion, add_member, add_partition, set_partition, set_class;

/* In prefix_routes.c. */
section_reader_fn read_route;
setter_fn set_remote_prefix, add_router;

/* In keys.c. */
setter_fn set_m_key_file, set_sm_key;
bool security_check(struct loader *loader, struct error *error);

typedef bool secret_parser_fn(struct config *config, char *text, const char *name,
			      struct error *error);

secret_parser_fn m_keys_parse;
bool read_secret_file(const struct setting *setting, secret_parser_fn *parse, struct error *error);

/* In api.c. */
setter_fn set_credentials_file;
secret_parser_fn credentials_parse;
bool api_check(struct loader *loader, struct error *error);
