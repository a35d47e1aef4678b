/* Forwarding tables in the format of dump_fts and ibroute. */
#pragma once

#include "routing/model/tables.h"
#include "sm/subnet/subnet.h"

bool dump_tables(const char *path, const struct subnet *subnet, const struct tables *tables,
		 struct error *error);
