/*
 * The subnet manager. One loop owns all of its state:
 *
 *	traps, polls -> discover -> snapshot -> plan and verify -> publish -> write
 *
 * Cold start, trap, reload, restart and takeover all take that one path. The SA, the health monitor
 * and the control socket are built on top: they read 'subnet' and 'view', and watch for changes
 * through an observer. The manager knows nothing of them.
 */
#pragma once

#include <sys/queue.h>

#include "cli/names.h"
#include "mad/engine.h"
#include "sm/election/peer.h"
#include "sm/multicast/trees.h"
#include "sm/replication/records.h"
#include "sm/replication/step.h"
#include "sm/state/disabled.h"
#include "sm/state/drains.h"
#include "sm/state/edit.h"
#include "sm/state/error_log.h"
#include "sm/state/job_book.h"
#include "sm/state/roster.h"
#include "sm/subnet/core.h"
#include "util/log.h"

/* Why the subnet, or the manager, is not as it should be. */
struct sm_alarm {
	uint32_t count;
	char text[8192]; /* all of them; "" if all is well */
};

/* Embed one, zeroed, and set the callbacks that matter; they use container_of(). */
struct sm_observer {
	/* We are no longer master: cancel requests and drop everything. Indices are void. */
	void (*deposed)(struct sm_observer *observer);
	/* Still master, but the subnet will be read afresh. Indices are void; GUIDs last. */
	void (*forgotten)(struct sm_observer *observer);
	/* There is a new view. Its tables may not be written yet. */
	void (*published)(struct sm_observer *observer);
	/* The view's tables are written, and its trunks Active. */
	void (*routed)(struct sm_observer *observer);
	/* Nothing is left to do. */
	void (*converged)(struct sm_observer *observer);
	/* An end port's 'in_service' has changed. */
	void (*port_changed)(struct sm_observer *observer, uint32_t port);
	/* A port's P_Key table has changed. */
	void (*pkeys_changed)(struct sm_observer *observer, uint32_t port);
	/* A block of alias GUIDs that was asked for is on the port, or has been refused. */
	void (*aliases_written)(struct sm_observer *observer, uint32_t port, unsigned block,
				bool accepted);
	/* For whoever keeps the multicast groups: see struct tree_events. */
	void (*trees_ready)(struct sm_observer *observer);
	void (*trees_began)(struct sm_observer *observer);
	void (*list_members)(struct sm_observer *observer, uint32_t offset, member_vec *members);
	void (*trees_ended)(struct sm_observer *observer);
	/* A trap from an end port, or from NONE if its LID is unknown: 64 bytes of Notice. */
	void (*trap)(struct sm_observer *observer, uint32_t port, const uint8_t *notice);
	/* sm->config has been replaced. */
	void (*reloaded)(struct sm_observer *observer);
	/* The partition with this P_Key has come, gone or changed, within the same sm->config. */
	void (*partition_changed)(struct sm_observer *observer, unsigned pkey);
	/* It is about to be edited: false refuses the configuration that would result. */
	bool (*has_room)(struct sm_observer *observer, const struct config *config, unsigned pkey,
			 struct error *error);
	/* Alarms are being reviewed: true raises one, with this text. */
	bool (*is_alarmed)(struct sm_observer *observer, struct error *alarm);
	/* A change is over: it is in force, or else 'failure' says why it is not. */
	void (*change_ended)(struct sm_observer *observer, const char *failure);
	/* A MAD of the SA class, while we are master. */
	void (*sa_packet)(struct sm_observer *observer, const struct mad_packet *packet);
	/* For the one observer that has something to leave to its counterpart on a new master. */
	void (*count_records)(struct sm_observer *observer, uint32_t *count);
	void (*write_record)(struct sm_observer *observer, uint32_t index, struct buffer *out);
	void (*take_records)(struct sm_observer *observer, const struct volume *volume);
	/* A standby has passed a request on to us, or the master has answered one of ours. */
	void (*asked)(struct sm_observer *observer, uint64_t ticket, struct decoder request);
	void (*answered)(struct sm_observer *observer, uint64_t ticket, struct decoder answer);
	/* The stored events have changed. */
	void (*events_stored)(struct sm_observer *observer);
	/* A line was logged. */
	void (*logged)(struct sm_observer *observer, int level, const char *line);

	TAILQ_ENTRY(sm_observer) link;
};

/* What the manager shows. Each field has one writer, named in docs/internals/architecture.md. */
struct sm {
	struct env *env;
	struct transport *transport;
	struct mad_engine *engine;
	struct config *config; /* the file's, with what was added at run time */
	struct names *names;   /* its node-name map */
	enum sm_state state;
	struct subnet subnet;
	struct assigned assigned;
	struct view view;
	struct trees *trees; /* replaced whenever indices become void */
	sm_peer_vec peers;
	struct sm_stats stats;
	struct sm_alarm alarm;
	struct core core; /* all of that as the parts of the manager see it */

	/* For the files beside this one. */
	struct sm_parts *parts;
	struct timer greeting; /* to log what the files held, once observers are there to hear it */
	TAILQ_HEAD(, sm_observer) observers;
};

/*
 * Takes over a configuration as its file gives it, and adds what is stored. NULL if a stored file
 * cannot be read, or speaks against that configuration. Work starts from a timer, so observers can
 * be added first.
 */
struct sm *sm_create(struct env *env, struct transport *transport, struct config *config,
		     struct error *error);

/* For a clean stop, once the loop has ended: waits for a last try at storing what is unsaved. */
void sm_flush(struct sm *sm);

/* Stops at once, sends nothing, and leaves the fabric forwarding. Remove observers first. */
void sm_destroy(struct sm *sm);

void sm_observe(struct sm *sm, struct sm_observer *observer);
void sm_unobserve(struct sm *sm, struct sm_observer *observer);

/*
 * Changes. Each is validated at once: false means that it was refused, and that nothing has
 * changed. Otherwise it is stored, here and on each manager that is in step, and then applied, and
 * observers hear 'change_ended'. Until then other changes are refused, except for a reload, which
 * waits for its turn.
 */
bool sm_is_changing(const struct sm *sm);

/* Who asks for the next change, for the log. */
void sm_name_author(struct sm *sm, const char *author);

/*
 * Reloads. The first takes over a configuration as its file gives it. Both log the outcome, and
 * only what differs is written. A disk that fails or hangs does not stop a reload; one that has
 * nothing to store is over before it returns.
 */
bool sm_reload(struct sm *sm, struct config *config);
bool sm_reload_file(struct sm *sm, const struct config_source *source, struct error *error);

/* What sm_reload_file() would put in force, for the caller to free; NULL if it would refuse. */
struct config *sm_draft_reload(const struct sm *sm, const struct config_source *source,
			       struct error *error);

bool sm_edit_partitions(struct sm *sm, const struct partition_edit *edit, struct error *error);

/*
 * For the cable at a switch's port, or the whole switch if 'number' is 0. A master refuses a drain
 * that would cut off a host; a standby takes it on trust.
 */
bool sm_drain(struct sm *sm, uint64_t node_guid, unsigned number, struct error *error);
bool sm_undrain(struct sm *sm, uint64_t node_guid, unsigned number, struct error *error);

/* Dates a job, and puts it in place of any with its name or one of its ports. */
bool sm_add_job(struct sm *sm, struct cluster_job *job, struct error *error);

/* For one of those in the book, which lasts until the loop next runs. Its routes stay. */
bool sm_remove_job(struct sm *sm, const struct cluster_job *job, struct error *error);
const struct job_book *sm_jobs(const struct sm *sm);
bool sm_job_is_routed(const struct sm *sm, const struct cluster_job *job);

/* The switch port by which a cable is switched: the nearer to us. NONE if there is none. */
uint32_t sm_controlling_port(const struct sm *sm, uint32_t port);

/* False for our own link, and for a trunk that has not been drained. */
bool sm_may_break_link(const struct sm *sm, uint32_t port, struct error *error);

/* A change: a listed port is kept disabled. One that leaves the list must still be trained. */
bool sm_list_disabled(struct sm *sm, struct disabled_port port, bool is_disabled,
		      struct error *error);
const struct disabled *sm_disabled_ports(const struct sm *sm);
uint32_t sm_find_disabled_port(const struct sm *sm, struct disabled_port listed); /* or NONE */
bool sm_port_is_disabled(const struct sm *sm, uint32_t port);			  /* as last read */

enum training {
	TRAINING_ASKED,
	TRAINING_BEGUN,
	TRAINING_REFUSED
};

/* Has a switch port train its link afresh, whether it is up or disabled. */
void sm_train_port(struct sm *sm, uint32_t port);
enum training sm_training_of(const struct sm *sm, uint32_t port);

/* Gives up what a damaged state file of the operator's held, and starts an empty one. */
bool sm_discard(struct sm *sm, const char *name, struct error *error);

/* Whether it is not yet known if ports' P_Keys must be held. Edits are refused meanwhile. */
bool sm_is_checking_keys(const struct sm *sm);

/* Ends the holding of P_Keys: either those found become the partitions, or they are replaced. */
bool sm_resolve_keys(struct sm *sm, bool keep_found, struct error *error);

/* A change that clashed with another manager's. The text lasts until the loop next runs. */
struct dispute {
	const char *document;
	const char *line;
	bool is_in_force;
};

typedef VEC(struct dispute) dispute_vec;

void sm_list_disputes(const struct sm *sm, dispute_vec *disputes);

/* Accepts how those of one document were settled. */
bool sm_resolve_disputes(struct sm *sm, struct error *error);

/*
 * What was removed in the last minutes, so that a command that a script sends to each manager in
 * turn succeeds each time. A manager with no peers finds nothing. The drains are to be freed.
 */
struct drains *sm_drains_ended_lately(const struct sm *sm);
bool sm_find_removed_partition(const struct sm *sm, const char *name, struct partition *partition);

/* Those in force. The pointer lasts until the loop next runs. */
const struct drains *sm_drains(const struct sm *sm);

/* Whether the routes that were last written were planned with the drains in force. */
bool sm_drains_are_routed(const struct sm *sm);

/* Whether hosts' traffic crosses a switch port's link, or a drain that it has no way round. */
bool sm_link_in_use(const struct sm *sm, uint32_t port);
bool sm_drain_in_use(const struct sm *sm, const struct drain *drain);

/* Calls back for each attribute that a reload would write to a port, routes apart. */
typedef void sm_preview_fn(void *context, uint32_t port, const char *attribute);
void sm_preview(struct sm *sm, const struct config *config, sm_preview_fn *report, void *context);

/* Reads every node and port again, and mends what differs. */
void sm_sweep(struct sm *sm);

/* Gives mastership to the standby with this port GUID, or to the best one if it is 0. */
bool sm_handover(struct sm *sm, uint64_t guid, struct error *error);

/*
 * For a clean stop: hands over if there is a standby, and calls back, soon, from the loop. The
 * manager may be destroyed once the callback has returned.
 */
void sm_retire(struct sm *sm, void (*retired)(void *context), void *context);

struct step_report sm_step_of(const struct sm *sm, const struct sm_peer *peer);

/* Whether we stand by to a master that shares its state, so that changes are its to make. */
bool sm_follows_ibsmd(const struct sm *sm);

/* Returns a ticket, which the answer will have; 0 if there is no link to the master now. */
uint64_t sm_ask_master(struct sm *sm, const struct buffer *request);
bool sm_may_get_answer(const struct sm *sm, uint64_t ticket);
void sm_answer_standby(struct sm *sm, uint64_t ticket, const struct buffer *answer);

/* The observer's records are no longer as it last wrote them. */
void sm_note_records_changed(struct sm *sm);

/* Our own SMInfo, with the key zero. */
void sm_own_info(const struct sm *sm, uint8_t *info);

/* When the trunk at this port may carry traffic again; 0 unless it is held out. */
usec_t sm_held_until(const struct sm *sm, uint32_t port);
bool sm_is_held_for_errors(const struct sm *sm, uint32_t port);
void sm_hold_for_errors(struct sm *sm, uint32_t port, usec_t time);
void sm_release_hold(struct sm *sm, uint32_t port);

/*
 * For the documents that observers keep, and change in place. Each stores one; the log of errors is
 * replaced, and taken over. Only a master may, and not during a proposal.
 */
bool sm_may_remember(const struct sm *sm);
void sm_remember_roster(struct sm *sm);
void sm_remember_errors(struct sm *sm, struct error_log *log);
void sm_remember_events(struct sm *sm);

/* Changes. The first retires a node that is missing, or its cable unless 'number' is 0. */
bool sm_forget(struct sm *sm, uint64_t node_guid, unsigned number, struct error *error);
bool sm_forget_all_missing(struct sm *sm, struct error *error);
bool sm_clear_errors(struct sm *sm, const index_vec *ports, struct error *error);

/*
 * Passes on to a node that is present what was stored for one that is gone. Each call makes one
 * change. The last retires the old node from the roster, and until then it must be called again.
 */
bool sm_replace(struct sm *sm, uint64_t old_guid, uint64_t new_guid, struct error *error);

/* A line for each setting in force. What follows a tab is not to be shown. */
const char *sm_settings(const struct sm *sm);

/* Whether we are master, and have nothing left to change, read, plan or write. */
bool sm_is_converged(const struct sm *sm);

/*
 * Queues a request for request->port, and fills in its device. SMPs go by directed route with the
 * right M_Key; PerfMgt goes to the port's LID.
 */
void sm_submit(struct sm *sm, struct mad_client *client, struct mad_request *request);

/* Of queue pair 1 at a LID, in the default partition. */
struct mad_address sm_address_of(const struct sm *sm, uint16_t lid);

/* Has the alarms reviewed soon, because an observer's 'is_alarmed' would now say otherwise. */
void sm_review_alarms(struct sm *sm);

/* Tells an end port's host to join its groups again, if it can be told. */
void sm_reregister(struct sm *sm, uint32_t port);

/* Has a block of an end port's GUIDInfo written, now and whenever the port has lost it. */
void sm_set_aliases(struct sm *sm, uint32_t port, unsigned block, const uint8_t *guids);

PRINTF_LIKE(3, 4) void sm_log(struct sm *sm, int level, const char *format, ...);

/* For messages that a peer can cause at will. It adds how many were left out before. */
PRINTF_LIKE(4, 5)
void sm_log_limited(struct sm *sm, struct log_limit *limit, int level, const char *format, ...);
