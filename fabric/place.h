/* A port, named so that it means the same after its node has left, and after a restart. */
#pragma once

#include "fabric/fabric.h"

struct place {
	uint64_t node_guid; /* 0 for no port */
	uint8_t number;
	bool has_namesake;
	char description[DESCRIPTION_LENGTH + 1];
};

/* 'port' may be NONE. */
struct place place_of(const struct fabric *fabric, uint32_t port);

/* Gives a place that was noted earlier the description that its node has now, if it is known. */
void place_rename(struct place *place, const struct fabric *fabric);
