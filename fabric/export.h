/*
 * The cabling, in the formats that other programs read. 'order' lists the present nodes, and
 * 'levels' is by switch index, as in a plan. Each appends a whole file.
 */
#pragma once

#include "fabric/fabric.h"
#include "util/buffer.h"

struct drawing {
	struct fabric fabric;
	index_vec order;
	uint8_t *levels;
};

void export_ibnetdiscover(const struct drawing *drawing, struct buffer *out);
void export_graphviz(const struct drawing *drawing, struct buffer *out);

/* topology.conf, for Slurm's topology/tree and for its topology/block. */
void export_slurm(const struct drawing *drawing, struct buffer *out);
void export_slurm_blocks(const struct drawing *drawing, struct buffer *out);
