/* The first step of each command, and what their reports have in common. */
#pragma once

#include "sm/control/call.h"

step_fn command_status, command_settings, command_events;
step_fn command_forget, command_clear, command_replace;
step_fn command_nodes, command_links;
step_fn command_path;
step_fn command_health;
step_fn command_multicast;
step_fn command_qos;
step_fn command_verify;
step_fn command_topology;
step_fn command_metrics;
step_fn command_reload, command_discard, command_sweep, command_handover;
step_fn command_disputes, command_resolve;
step_fn command_drains, command_drain, command_undrain;
step_fn command_jobs, command_job_links, command_job_add, command_job_remove;
step_fn command_partitions, command_partition_add, command_partition_remove;
step_fn command_partition_set, command_member_add, command_member_remove;
step_fn command_port_list, command_port_reset, command_port_disable, command_port_enable;

/* Makes the edit and waits until ports have it. It may instead arrange to try 'again'. */
void call_edit_partitions(struct call *call, const struct partition_edit *edit, step_fn *again);

/* From "SWITCH", "SWITCH PORT" or "SWITCH port PORT", as target_find() takes it. */
bool call_join_operands(struct call *call, struct label *text);

const char *call_who(const struct call *call);

/* As call_needs_view(), but a new master's first plan is waited for, by trying 'again'. */
bool call_needs_plan(struct call *call, step_fn *again);

/* False, having arranged to try 'again', while the manager is busy with another change. */
bool call_may_change(struct call *call, step_fn *again);

/* The manager has accepted a change: goes on once it is in force, or fails if it was not stored. */
void call_await_change(struct call *call, step_fn *then);

/* Waits until the manager has nothing left to do, and reports what it sent. 'then' may be NULL. */
void call_await_convergence(struct call *call, step_fn *then);

/* The same, after call_await_change(): it counts what was sent since then. */
void call_await_effect(struct call *call, step_fn *then);

/* Each fails the call if the text names nothing, or more than one thing. */
bool call_find(struct call *call, const char *text, struct target *target);
bool call_find_end_port(struct call *call, const char *text, uint32_t *port);

/* Looks among all the nodes that belong. Of those that a name fits equally, a missing one wins. */
bool call_recall(const struct call *call, const char *text, struct place *place,
		 struct error *error);

/* A port, as one cell of text or one object of JSON. */
void call_report_place(struct call *call, const char *key, const struct place *place);
void call_report_port(struct call *call, const char *key, uint32_t port);

/* Opens a report that is a file in some format, for report_lines(). */
void call_start_document(struct call *call, const char *format);

/* Reports a whole such file, in steps. The buffer must last as long as the call. */
void call_report_document(struct call *call, const char *format, const struct buffer *text);

/* Fills 'findings' from every port, in steps, and compares the cabling unless 'saved' is NULL. */
bool survey_step(struct call *call, struct findings *findings, const struct fabric *saved);

/* One row of a table. */
void call_report_finding(struct call *call, const struct finding *finding);

const char *manager_state_name(enum sm_state state);

/* By name or P_Key; NULL if there is none. */
const struct partition *partition_named(const struct partition_policy *policy, const char *text);

/* The live fabric and the node-name map, for target_find(). */
struct target_scope call_scope(const struct call *call);
