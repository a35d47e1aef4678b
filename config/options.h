/* The table of every section and option. It drives parsing, defaults and the manual's test. */
#pragma once

#include "config/document.h"

/* In the order in which they are read, so that each may name those before it. */
enum section_id {
	SECTION_MANAGER,
	SECTION_SUBNET,
	SECTION_SMP,
	SECTION_ROUTING,
	SECTION_SECURITY,
	SECTION_SA,
	SECTION_HEALTH,
	SECTION_HTTP,
	SECTION_API,
	SECTION_LIDS,
	SECTION_GROUP,
	SECTION_PARTITION,
	SECTION_MULTICAST,
	SECTION_CLASS,
	SECTION_RULE,
	SECTION_QOS,
	SECTION_ROUTE,
	SECTION_COUNT
};

enum option_flag {
	OPTION_LIST = 1 << 0,	 /* its items are read one by one, and it may span lines */
	OPTION_REPEATS = 1 << 1, /* a list that may be given more than once */
	OPTION_MAY_BE_EMPTY = 1 << 2,
	OPTION_REQUIRED = 1 << 3,
	OPTION_SECRET = 1 << 4, /* no error may show its value */
	OPTION_OWN = 1 << 5,	/* managers of one fabric may differ in it */
};

struct loader;
struct config_option;

/* A value on its way to a field. */
struct setting {
	const struct config_option *option;
	struct loader *loader;
	const char *text;
	void *field;
};

/* The error completes a sentence that begins with the value: "is not an InfiniBand MTU". */
typedef bool setter_fn(const struct setting *setting, struct error *error);

struct config_option {
	enum section_id section;
	const char *key;
	setter_fn *set;
	size_t offset;	     /* in struct config, or in what a named section describes */
	const char *initial; /* the default, as it would be written; NULL for none */
	uint64_t min, max;
	uint64_t flags; /* enum option_flag */
};

enum {
	MAX_OPTIONS = 128
};

extern const char *const config_sections[SECTION_COUNT];
extern const struct config_option config_options[];
extern const size_t config_option_count;

/* A key for a map of named sections. Letter case is ignored. */
uint64_t section_key(enum section_id id, const char *name);
