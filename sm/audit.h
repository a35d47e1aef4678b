/*
 * Looking for what no trap has told us. The poll asks each switch in turn whether a port has
 * changed. The audit, far more slowly, reads everything again; a sweep is the audit at full speed.
 * Both are spread evenly, so that the fabric never sees a burst.
 */
#pragma once

#include "sm/program/program.h"

/* The audit has come to a switch: others may compare what they wrote there with what it holds. */
typedef void audit_switch_fn(void *context, uint32_t node);

struct audit *audit_create(struct program *program, audit_switch_fn *at_switch, void *context);
void audit_destroy(struct audit *audit);

/* On becoming master. */
void audit_start(struct audit *audit);

/* A reload has changed the intervals. */
void audit_reschedule(struct audit *audit);

void audit_sweep(struct audit *audit);
bool audit_is_sweeping(const struct audit *audit);
