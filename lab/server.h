/* The lab on the real clock, behind a local socket that only its owner can use. */
#pragma once

#include "lab/device/lab.h"
#include "lab/guest/guest.h"

/*
 * Prints a line when ready, and each violation as it happens. Runs until SIGINT or SIGTERM. 'guest'
 * is NULL unless the kernel has adapters.
 */
bool lab_serve(struct lab *lab, struct lab_guest *guest, const char *path, struct error *error);
