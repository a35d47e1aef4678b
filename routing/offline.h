/* A fabric with no manager: LIDs are made up, and plans take effect at once. */
#pragma once

#include "routing/plan.h"

/* Zeroed, and then given a fabric and options. */
struct offline {
	struct fabric fabric;
	struct routing_options options;
	job_vec jobs;
	struct tables installed;
	struct plan *plan; /* the last that was installed, trimmed */
	bool is_disturbed; /* set it after changing the tables by other means */
};

void offline_free(struct offline *offline);

/*
 * Gives each attached end port a LID, with 'lmc' unless it is a switch's, and grows the tables to
 * match. A LID that a port has stays if it is valid, aligned and not another's.
 */
bool offline_assign_lids(struct offline *offline, unsigned lmc, struct error *error);

void offline_remove_node(struct offline *offline, uint32_t node);

/* Removes every node outside the connected piece with the most end ports. Returns how many. */
uint32_t offline_keep_largest_piece(struct offline *offline);

/* For the next plan to route. The jobs that it replaces go. */
void offline_add_job(struct offline *offline, const struct cluster_job *job);

struct plan *offline_plan(struct offline *offline, enum plan_goal goal, struct error *error);

/* Takes the plan over, makes its writes, and makes active every link that is not excluded. */
void offline_install(struct offline *offline, struct plan *plan);
