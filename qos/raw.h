/* Tables that the operator wrote out, fitted to a port with fewer VLs or shorter tables. */
#pragma once

#include "qos/policy.h"

/* Sets SL2VL and arbitration in zeroed 'tables', and 'warning' if some traffic will suffer. */
void raw_tables_fit(const struct raw_tables *raw, const struct port_shape *shape,
		    struct vl_tables *tables, struct error *warning);
