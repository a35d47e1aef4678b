/* Forwarding tables in the format of dump_fts and ibroute. */
#pragma once

#include "fabric/fabric.h"
#include "routing/model/tables.h"

bool dump_tables(const char *path, const struct fabric *fabric, const uint32_t *port_by_lid,
		 const struct tables *tables, struct error *error);
