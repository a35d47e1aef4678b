/* The table of port attributes, and the loops over it. Rows are in the order of writing. */
#pragma once

#include "sm/program/attribute.h"

enum {
	MAX_ATTRIBUTES_PER_PORT = REFUSAL_LIMIT - REFUSES_ATTRIBUTE
};

struct attributes *attributes_create(struct program *program, struct assigned *assigned);
void attributes_destroy(struct attributes *attributes);

unsigned attributes_count(void);
const struct port_attribute *attributes_row(unsigned row);

/* The row of the attribute with this ID. */
unsigned attributes_find(uint16_t id);

/* What the row's 'create' returned. */
void *attributes_state(const struct attributes *attributes, unsigned row);

void attributes_forget(struct attributes *attributes, uint32_t port);
void attributes_note_port(struct attributes *attributes, uint32_t port);
void attributes_audit(struct attributes *attributes, uint32_t port);
uint32_t attributes_reads_under_way(const struct attributes *attributes);
void attributes_write_record(struct attributes *attributes, uint32_t port, struct buffer *out);
bool attributes_adopt(struct attributes *attributes, uint32_t port, struct decoder *in);
