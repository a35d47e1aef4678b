/*
 * A per-port attribute other than PortInfo. To add one, define a port_attribute in a new file, and
 * give it a row in attributes.c. Writing, retries, refusals, the preview of a reload, the audit and
 * voiding all loop over those rows.
 */
#pragma once

#include "mad/retry.h"
#include "sm/program/program.h"
#include "sm/subnet/refusals.h"
#include "util/codec.h"

enum attribute_need {
	NEEDS_NOTHING,
	NEEDS_SET,
	NEEDS_TIME, /* it is reading, and will call program->review */
};

/* What an attribute is created with. */
struct attribute_setup {
	struct program *program;
	struct assigned *assigned;
	enum refusal refusal; /* that stands when a port will not take it */
};

struct port_attribute {
	uint16_t id;
	const char *name;	   /* as the specification has it */
	const char *refusal_text;  /* follows the port's name */
	bool goes_before_settings; /* otherwise it follows the first Set of PortInfo */

	/* The state that 'create' returns is the first argument of the rest. */
	void *(*create)(struct attribute_setup setup);
	void (*destroy)(void *state); /* optional */

	/* For NEEDS_SET it fills in attribute, modifier and data. 'failures' are of past Sets. */
	enum attribute_need (*next)(void *state, uint32_t port, const struct retry *failures,
				    struct mad_request *request);

	/* Optional: the port's PortInfo has been read, and no Set is due yet. */
	void (*port_read)(void *state, uint32_t port);

	/* Optional: whether the reply to a Set shows what was sent. */
	bool (*was_kept)(void *state, const struct mad_request *request, const uint8_t *data);

	/* A Set is over. One that failed may have been applied, in whole or in part. */
	void (*written)(void *state, const struct mad_request *request, enum mad_outcome outcome);

	/* Optional: whether another configuration would write it. */
	bool (*differs)(void *state, const struct config *config, uint32_t port);

	/* Optional: reads it back, if only a sample. The port has nothing left to be written. */
	void (*audit)(void *state, uint32_t port);
	uint32_t (*reads_under_way)(const void *state);

	/* Optional: what is known to be on the port, for a successor; false for nonsense. */
	void (*write_record)(void *state, uint32_t port, struct buffer *out);
	bool (*adopt)(void *state, uint32_t port, struct decoder *in);

	/* Optional: the port's link has changed, or its switch has rebooted. */
	void (*forget)(void *state, uint32_t port);
};
