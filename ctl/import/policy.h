/*
 * qos-policy.conf, in both syntaxes: blocks of "field: value" lines for port groups, levels and
 * match rules, and the one-line rules of qos-ulps.
 */
#pragma once

#include "ctl/import/importer.h"

/* In the order in which they are converted. */
enum block_kind {
	PORT_GROUP,
	LEVEL,
	MATCH_RULE,
	ULPS,
	SETUP,
	BLOCK_KINDS
};

extern const char *const block_names[BLOCK_KINDS];

struct field {
	char *key;
	struct buffer value;
	unsigned line;
};

struct block {
	enum block_kind kind;
	unsigned line;
	VEC(struct field) fields;
	struct label new_name;
};

struct policy {
	struct importer *importer;
	VEC(struct block) blocks;
	struct block *open;
	enum block_kind wrapper; /* whose blocks are being gathered, or BLOCK_KINDS */
	bool setup_noted;
	bool has_default;    /* a level of that name */
	unsigned default_sl; /* from qos-ulps, or NONE */
};

/* Fills in the blocks, whose keys point into the text. Notes what OpenSM would reject. */
bool policy_read_blocks(struct policy *policy, char *text, struct error *error);
