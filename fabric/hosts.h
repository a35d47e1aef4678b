/* A host is the adapters whose descriptions begin with its name. That is the host's own claim. */
#pragma once

#include "fabric/fabric.h"

/* Whether Slurm and host lists can take the character in a name. */
bool host_character_is_plain(char c);

/* The first word. "" if that is no host's name, as with "localhost" or a maker's description. */
struct label host_name_in(const char *description);
