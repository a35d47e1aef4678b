/* Hands adapters to the running kernel, through the module in lab/guest/module/. */
#pragma once

#include "lab/device/lab.h"

/* The named ports become the devices lab0, lab1 and so on. NULL if they cannot. */
struct lab_guest *lab_guest_open(struct lab *lab, char *const *names, unsigned count,
				 struct error *error);

/* Removes the devices. */
void lab_guest_close(struct lab_guest *guest);

/* Call lab_guest_read() when this is readable. */
int lab_guest_descriptor(const struct lab_guest *guest);
void lab_guest_read(struct lab_guest *guest);

/* Tells the kernel of ports that have changed. Call it before each wait. */
void lab_guest_flush(struct lab_guest *guest);
