#include "sm/program/program.h"

#include "sm/program/attributes.h"
#include "sm/program/held_keys.h"
#include "sm/program/lft.h"
#include "sm/program/lids.h"
#include "sm/program/port_info.h"
#include "sm/program/ports.h"
#include "sm/program/vl_plans.h"

static void review(struct program *program, uint32_t port)
{
	if (port == NONE)
		ports_review_all(program->ports);
	else
		ports_review(program->ports, port);
}

struct program *program_create(struct discovery *discovery, struct assigned *assigned,
			       const struct program_events *events, void *context)
{
	struct program *program = xmalloc(sizeof(*program));

	*program = (struct program){ .core = discovery->core,
				     .discovery = discovery,
				     .events = events,
				     .context = context,
				     .review = review };
	program->vl_plans = vl_plans_create(program->core);
	program->held_keys = held_keys_create(program);
	program->attributes = attributes_create(program, assigned);
	program->port_info = port_info_create(program);
	program->ports = ports_create(program, assigned);
	program->lids = lids_create(program, assigned);
	program->lft = lft_create(program);
	return program;
}

void program_destroy(struct program *program)
{
	lft_destroy(program->lft);
	lids_destroy(program->lids);
	ports_destroy(program->ports);
	port_info_destroy(program->port_info);
	attributes_destroy(program->attributes);
	held_keys_destroy(program->held_keys);
	vl_plans_destroy(program->vl_plans);
	free(program);
}

void program_grow(struct assigned *assigned, uint32_t port_count)
{
	vec_extend(&assigned->ports, port_count);
}

void program_forget(struct assigned *assigned)
{
	vec_foreach(port, &assigned->ports)
		free(port->pkeys);
	vec_free(&assigned->ports);
	memset(assigned->port_by_lid, 0xff, sizeof(assigned->port_by_lid));
	assigned->highest_lid = 0;
}
