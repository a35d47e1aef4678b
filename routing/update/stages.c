#include "routing/update/stages.h"

struct block_splitter {
	const struct differences *differences;
	uint32_t *place; /* by vertex, in 'blocks'; NONE between calls */
	VEC(struct changing_block) blocks;
	index_vec vertices;
};

void block_writes_free(struct block_writes *writes)
{
	vec_free(&writes->writes);
	vec_free(&writes->interim);
}

struct block_splitter *block_splitter_create(const struct differences *differences)
{
	struct block_splitter *splitter = xcalloc(1, sizeof(*splitter));

	splitter->differences = differences;
	splitter->place = indices_create(differences->graph->vertex_count);
	return splitter;
}

void block_splitter_free(struct block_splitter *splitter)
{
	free(splitter->place);
	vec_free(&splitter->blocks);
	vec_free(&splitter->vertices);
	free(splitter);
}

/* What one write of a block changes: a bit for each entry. */
struct block_step {
	uint16_t stage;
	uint64_t blanked, written;
};

/* In the order of their stages. */
struct block_steps {
	struct block_step at[2 * LIDS_PER_BLOCK + 1];
	unsigned count;
};

static struct block_step *step_in(struct block_steps *steps, uint16_t stage)
{
	unsigned i = 0;

	while (i < steps->count && steps->at[i].stage < stage)
		i++;
	if (i == steps->count || steps->at[i].stage != stage) {
		for (unsigned later = steps->count++; later > i; later--)
			steps->at[later] = steps->at[later - 1];
		steps->at[i] = (struct block_step){ .stage = stage };
	}
	return &steps->at[i];
}

static void split(const struct differences *differences, uint16_t vertex, uint32_t number,
		  const struct changing_block *block, struct block_writes *writes)
{
	uint32_t row = differences->graph->vertices[vertex].row;
	const uint8_t *new = tables_block(differences->new, row, number);
	struct table_block content;
	struct block_steps steps;

	steps.count = 0;
	if (tables_is_stale(differences->old, row, number))
		step_in(&steps, 0)->blanked = block->lids;
	for (uint64_t lids = block->lids; lids; lids &= lids - 1) {
		const struct entry_change *change = &block->changes[__builtin_ctzll(lids)];

		if (change->blanked < change->written)
			step_in(&steps, change->blanked)->blanked |= lids & -lids;
		step_in(&steps, change->written)->written |= lids & -lids;
	}
	memcpy(content.entries, tables_block(differences->old, row, number), LIDS_PER_BLOCK);
	for (const struct block_step *step = steps.at; step < steps.at + steps.count; step++) {
		if (step == &steps.at[steps.count - 1]) {
			vec_push(&writes->writes,
				 ((struct block_write){ vertex, step->stage, NONE }));
			break;
		}
		for (uint64_t lids = step->blanked; lids; lids &= lids - 1)
			content.entries[__builtin_ctzll(lids)] = NO_ROUTE;
		for (uint64_t lids = step->written; lids; lids &= lids - 1)
			content.entries[__builtin_ctzll(lids)] = new[__builtin_ctzll(lids)];
		vec_push(&writes->writes,
			 ((struct block_write){ vertex, step->stage, writes->interim.count }));
		vec_push(&writes->interim, content);
	}
}

struct changing_block *block_splitter_at(struct block_splitter *splitter, uint32_t vertex)
{
	if (splitter->place[vertex] == NONE) {
		splitter->place[vertex] = splitter->vertices.count;
		vec_push(&splitter->vertices, vertex);
		vec_extend(&splitter->blocks, splitter->vertices.count);
		splitter->blocks.at[splitter->place[vertex]].lids = 0;
	}
	return &splitter->blocks.at[splitter->place[vertex]];
}

void block_splitter_add(struct block_splitter *splitter, unsigned index, struct entry_change change)
{
	struct changing_block *changing = block_splitter_at(splitter, change.vertex);

	changing->lids |= UINT64_C(1) << index;
	changing->changes[index] = change;
}

void block_splitter_finish(struct block_splitter *splitter, uint32_t block,
			   struct block_writes *writes)
{
	writes->writes.count = writes->interim.count = 0;
	vec_foreach(v, &splitter->vertices) {
		split(splitter->differences, *v, block, &splitter->blocks.at[splitter->place[*v]],
		      writes);
		splitter->place[*v] = NONE;
	}
	splitter->vertices.count = 0;
}

void block_split(struct block_splitter *splitter, uint32_t block,
		 const change_vec changes[LIDS_PER_BLOCK], struct block_writes *writes)
{
	for (unsigned i = 0; i < LIDS_PER_BLOCK; i++)
		vec_foreach(change, &changes[i])
			block_splitter_add(splitter, i, *change);
	block_splitter_finish(splitter, block, writes);
}

/* A write that takes up where the switch's last one ends is merged with it. */
static void add_write(struct write_stage *stage, uint32_t *last, struct table_write write)
{
	struct table_write *run = *last < stage->writes.count ? &stage->writes.at[*last] : NULL;

	if (run && run->switch_index == write.switch_index && write.interim == NONE &&
	    run->interim == NONE && run->first_block + run->block_count == write.first_block) {
		run->block_count++;
		return;
	}
	*last = stage->writes.count;
	vec_push(&stage->writes, write);
}

/* An empty stage passes its pause on to the next. Stage 0 stays. */
static void drop_empty_stages(write_stage_vec *stages)
{
	uint32_t kept = 1;
	bool pause = false;

	for (uint32_t i = 1; i < stages->count; i++) {
		pause |= stages->at[i].pause_first;
		if (!stages->at[i].writes.count)
			continue;
		stages->at[kept] = stages->at[i];
		stages->at[kept++].pause_first = pause;
		pause = false;
	}
	stages->count = kept;
}

void stages_collect(struct write_schedule *schedule, const struct differences *differences,
		    const struct block_writes *blocks, const index_vec *pauses)
{
	const struct graph *graph = differences->graph;
	uint32_t *last = indices_create(graph->vertex_count);

	vec_add(&schedule->stages);
	for (uint32_t block = 0; block < differences->old->block_count; block++) {
		vec_foreach(each, &blocks[block].writes) {
			struct table_write write = { graph->vertices[each->vertex].row, block, 1,
						     NONE };

			if (each->interim != NONE) {
				write.interim = schedule->interim.count;
				vec_push(&schedule->interim,
					 blocks[block].interim.at[each->interim]);
			}
			vec_extend(&schedule->stages, each->stage + 1U);
			add_write(&schedule->stages.at[each->stage], &last[each->vertex], write);
		}
	}
	vec_foreach(stage, pauses)
		if (*stage && *stage < schedule->stages.count)
			schedule->stages.at[*stage].pause_first = true;
	drop_empty_stages(&schedule->stages);
	free(last);
}

void stages_write_at_once(struct write_schedule *schedule, const struct differences *differences)
{
	const struct graph *graph = differences->graph;
	uint32_t *last = indices_create(graph->vertex_count);
	struct write_stage *stage = vec_add(&schedule->stages);

	for (uint32_t block = 0; block < differences->old->block_count; block++)
		vec_foreach(v, &differences->vertices[block])
			add_write(stage, &last[*v],
				  (struct table_write){ graph->vertices[*v].row, block, 1, NONE });
	free(last);
}
