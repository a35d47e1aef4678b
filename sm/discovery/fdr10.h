/*
 * Mellanox's ExtendedPortInfo. A link that runs at FDR10 shows as QDR in PortInfo, so such ports
 * are asked for this attribute too, on the devices that are known to have it. Until a port, or the
 * switch that it faces, has shown FDR10, its link counts as QDR.
 */
#pragma once

#include "mad/engine.h"
#include "sm/discovery/discovery.h"

enum {
	FDR10_BIT = 1 /* in each of the attribute's fields for speeds */
};

/* A port has answered, or refused to. */
typedef void fdr10_answered_fn(struct discovery *discovery, uint32_t port);

struct fdr10_reader *fdr10_create(struct discovery *discovery, struct subnet *subnet,
				  fdr10_answered_fn *answered);
void fdr10_destroy(struct fdr10_reader *reader);

/* The port's PortInfo has come, in reply to this request, and its rate has been worked out. */
void fdr10_note_port(struct fdr10_reader *reader, const struct mad_request *request);

/* The port's link has changed. */
void fdr10_void(struct fdr10_reader *reader, uint32_t port);

/* The attribute as the port showed it, if it supports FDR10 and has it off; otherwise NULL. */
const uint8_t *fdr10_if_off(const struct fdr10_reader *reader, uint32_t port);
void fdr10_note_enabled(struct fdr10_reader *reader, uint32_t port);

uint32_t fdr10_background_reads(const struct fdr10_reader *reader);
