/* The PortInfo that a port should have, and how to ask for it without side effects. */
#pragma once

#include "config/config.h"

struct manager;

uint32_t port_info_modifier(struct manager *m, uint32_t port);
bool port_info_is_valid(struct manager *m, uint32_t port, const uint8_t *info);

/* Copies out a port's PortInfo as last read, with its M_Key in place. */
void port_info_current(struct manager *m, uint32_t port, uint8_t *info);

/* Overwrites the fields that we manage. */
void port_info_apply(struct manager *m, const struct config *config, uint32_t port, uint8_t *info);

/*
 * A hash of how the port differs from what a configuration wants, or 0 if it does not. Some devices
 * accept a field and do not show it: a difference that has survived a Set is not worth another.
 */
uint32_t port_info_difference(struct manager *m, const struct config *config, uint32_t port);

/* A Set of these contents that changes no state, width or speed, and is never repeated blindly. */
struct mad_request port_info_set_request(struct manager *m, uint32_t port, const uint8_t *info);
