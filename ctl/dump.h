/*
 * "ibsmctl dump": all that a support case needs, and no key, in one text. It is a topology file, in
 * which the answers to other commands are comments, so ibsmlab and "ibsmctl plan" take it as it is.
 */
#pragma once

#include "ctl/remote.h"

bool dump_run(const struct remote *remote, struct error *error);
