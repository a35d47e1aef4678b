/*
 * Who hears of what. Discovery, the program and the round do not call the parts above them: they
 * report events, and each event is passed on here to the parts that it concerns.
 */
#pragma once

#include "sm/parts.h"

/* Creates the parts that belong to one role. */
void wiring_connect(struct sm *sm);

/* Destroys them, which cancels all reading and writing, and withdraws the view. */
void wiring_disconnect(struct sm *sm);
