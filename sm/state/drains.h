/*
 * Drains: the cables and switches that routes must avoid.
 *
 * They are kept by GUID and port number, so they outlast a restart, and hold while the cable is out
 * and once it is replaced. If a later failure leaves a drained cable as the only way, the manager
 * takes it back: a drain never cuts anything off.
 */
#pragma once

#include "fabric/place.h"
#include "sm/state/state.h"

enum {
	MAX_DRAINS = 16384
};

/* For a whole switch, ends[0].number is 0. ends[1] is no port if it is unknown. */
struct drain {
	struct place ends[2];
	usec_t date;
};

extern const struct state_document drains_document;

const struct drains *drains_of(const struct state *state);

/* A copy without 'dropped', which is one of them, and with 'added'. Either may be NULL. */
struct drains *drains_edit(const struct drains *drains, const struct drain *dropped,
			   const struct drain *added);
void drains_free(struct drains *drains);

/* Appends its line of the file. */
void drain_format(const struct drain *drain, struct buffer *line);

uint32_t drains_count(const struct drains *drains);
const struct drain *drains_at(const struct drains *drains, uint32_t index);

/* The drain of a port, or of a whole switch if 'number' is 0; NULL if there is none. */
const struct drain *drains_find(const struct drains *drains, uint64_t node_guid, unsigned number);

/* Whether a drain names this port, or its whole switch. */
bool drains_cover_place(const struct drains *drains, uint64_t node_guid, unsigned number);

/* Whether any drain covers the cable at this port. */
bool drains_cover(const struct drains *drains, const struct fabric *fabric, uint32_t port);

/* Names change, and a standby stores a bare GUID and port: the fabric fills in what it knows. */
struct drain drain_completed(const struct drain *stored, const struct fabric *fabric);

/* The ports that one end of a drain stands for: one, all of a switch's, or none. */
struct port_span {
	uint32_t first, end;
};

struct port_span drains_ports_of(const struct fabric *fabric, const struct place *end);

/* Excludes every trunk that is covered. */
void drains_apply(const struct drains *drains, struct fabric *fabric);
