/* Which drains are allowed, and how far the routes have come in following them. */
#pragma once

#include "sm/parts.h"

struct draining *draining_create(struct sm *sm);
void draining_destroy(struct draining *draining);

/* Logs how many drains were stored. */
void draining_start(struct draining *draining);

/* Other drains are now in force. */
void draining_note_change(struct draining *draining);

/* The steps by which they reach the switches. */
void draining_note_snapshot(struct draining *draining);
void draining_note_published(struct draining *draining);
void draining_note_routed(struct draining *draining);
