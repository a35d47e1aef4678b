/* The PortInfo that a port should have, and how to ask for it without side effects. */
#pragma once

#include "mad/engine.h"
#include "sm/program/program.h"

struct port_info *port_info_create(struct program *program);
void port_info_destroy(struct port_info *port_info);

/* The LMC that a configuration gives an end port. A switch takes none. */
unsigned port_info_lmc(const struct core *core, const struct config *config, uint32_t port);

/* Overwrites the fields that we manage. */
void port_info_apply(struct port_info *port_info, const struct config *config, uint32_t port,
		     uint8_t *info);

/* What was last read, with those fields overwritten. */
void port_info_wanted(struct port_info *port_info, const struct config *config, uint32_t port,
		      uint8_t *info);

/*
 * A hash of how the port differs from what a configuration wants, or 0 if it does not. Some devices
 * accept a field and do not show it: a difference that has survived a Set is not worth another.
 */
uint32_t port_info_difference(struct port_info *port_info, const struct config *config,
			      uint32_t port);

/* The state that a port shows. A base port 0 has none, and is always as good as Active. */
enum link_state port_info_state(const struct core *core, uint32_t port);

bool port_info_has_its_lid(const struct core *core, uint32_t port);

/* A host reads some fields when it is told to register again, and otherwise keeps the old ones. */
bool port_info_changes_what_host_caches(const uint8_t *shown, const uint8_t *wanted);

/* A Set of these contents that changes no state, width or speed, and is never repeated blindly. */
struct mad_request port_info_set_request(const struct core *core, uint32_t port,
					 const uint8_t *info);

/* Whether the reply to a Set shows the fields that every device must show. */
bool port_info_took_effect(const struct core *core, const struct mad_request *request,
			   const uint8_t *info);

/*
 * Sends a port whose M_Key we do not know a Set, which starts its lease. 'info' is what it showed.
 */
void port_info_start_lease(struct port_info *port_info, uint32_t port, const uint8_t *info);
