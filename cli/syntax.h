/* The commands that the daemon takes, and their words. ibsmctl checks them before it connects. */
#pragma once

#include "util/buffer.h"
#include "util/vec.h"

enum command {
	COMMAND_STATUS,
	COMMAND_SETTINGS,
	COMMAND_NODES,
	COMMAND_LINKS,
	COMMAND_PATH,
	COMMAND_HEALTH,
	COMMAND_EVENTS,
	COMMAND_PARTITIONS,
	COMMAND_MULTICAST,
	COMMAND_QOS,
	COMMAND_DRAINS,
	COMMAND_JOBS,
	COMMAND_DISPUTES,
	COMMAND_VERIFY,
	COMMAND_TOPOLOGY,
	COMMAND_METRICS,
	COMMAND_RELOAD,
	COMMAND_SWEEP,
	COMMAND_HANDOVER,
	COMMAND_DRAIN,
	COMMAND_UNDRAIN,
	COMMAND_PARTITION_ADD,
	COMMAND_PARTITION_REMOVE,
	COMMAND_PARTITION_SET,
	COMMAND_MEMBER_ADD,
	COMMAND_MEMBER_REMOVE,
	COMMAND_JOB_ADD,
	COMMAND_JOB_REMOVE,
	COMMAND_PORT_LIST,
	COMMAND_PORT_RESET,
	COMMAND_PORT_DISABLE,
	COMMAND_PORT_ENABLE,
	COMMAND_CLEAR,
	COMMAND_FORGET,
	COMMAND_REPLACE,
	COMMAND_DISCARD,
	COMMAND_RESOLVE,
	COMMAND_COUNT
};

/* With neither 'value' nor 'choices', it is a flag. */
struct command_option {
	const char *name;
	const char *value; /* what the usage calls it */
	const char *const
		*choices; /* the words that the value may be, in any case; NULL ends them */
	uint64_t limit;	  /* unless 0, the value is a number up to this */
};

struct syntax {
	const char *name;     /* one word or two */
	const char *operands; /* as the usage shows them */
	uint32_t min_operands, max_operands;
	const char *summary;
	const struct command_option *const *options; /* NULL ends them, or stands for none */
};

extern const struct syntax command_syntax[COMMAND_COUNT];

/* Appends the usage, such as "events [--follow] [--last N]". */
void syntax_describe(const struct syntax *syntax, struct buffer *out);

struct given_option {
	const struct command_option *option;
	const char *value; /* "" for a flag */
};

/* It points into the words that it was parsed from. */
struct request {
	enum command command;
	VEC(const char *) operands;
	VEC(struct given_option) options;
};

/* Fills a zeroed request, which needs request_free() in either case. */
bool request_parse(struct request *request, const char *const *words, size_t count,
		   struct error *error);

/* The same, for words as they travel: each is ended by a NUL. */
bool request_parse_joined(struct request *request, const struct buffer *words, struct error *error);
void request_free(struct request *request);

/* The value of an option such as "--format", "" for a flag, or NULL if it was not given. */
const char *request_option(const struct request *request, const char *name);

/* The value of a numeric option, which parsing has found to be in range. */
uint64_t request_number(const struct request *request, const char *name, uint64_t otherwise);
