#include "sm/multicast/trees.h"

#include "sm/multicast/inherited.h"
#include "sm/multicast/mft_io.h"
#include "sm/subnet/agenda.h"

enum {
	SLICE_WORK = 4096, /* in members and ports */
	TREE_WORK = 64,
};

#define FIRST_BACKOFF (50 * MSEC)
#define MAX_BACKOFF (10 * SECOND)
#define TOP_POLL_INTERVAL MSEC
#define TOP_TIMEOUT (500 * MSEC)

struct tree {
	index_vec ports;     /* switch ports, ascending */
	index_vec inherited; /* the same, as found */
	bool may_stay;	     /* as it was found */
	bool dirty;
};

enum tree_phase {
	TREES_IDLE,
	TREES_COMPUTING,
	TREES_PRUNING,
	TREES_GRAFTING,
	TREES_RAISING_TOP,
	TREES_WITHDRAWING,
	TREES_CLEARING,
};

struct trees {
	const struct core *core;
	const struct tree_events *events;
	void *context;
	struct mfts mfts;
	struct mft_io *io;

	VEC(struct tree) by_mlid;
	uint16_t top;	 /* as last asked for; 0 if never */
	bool routed;	 /* the view's routes are installed, and its trunks Active */
	bool is_held;	 /* for the planner, so no round may begin */
	bool is_awaited; /* by the unicast round */
	bool has_been_ready;
	bool round_wanted;
	enum tree_phase phase;
	uint32_t next;	     /* the next tree to compute */
	usec_t top_deadline; /* when to stop waiting for a MulticastFDBTop that was raised */
	usec_t backoff;	     /* before the next try at writes that failed */
	struct timer step, retry, grace;
};

static void wake(struct trees *trees)
{
	if (!timer_is_set(&trees->step))
		env_timer_start(trees->core->env, &trees->step, 0);
}

void trees_request_round(struct trees *trees)
{
	trees->round_wanted = true;
	wake(trees);
}

void trees_touch(struct trees *trees, uint32_t offset)
{
	while (trees->by_mlid.count <= offset)
		vec_push(&trees->by_mlid, (struct tree){ 0 });
	trees->by_mlid.at[offset].dirty = true;
	trees_request_round(trees);
}

static void inherit(void *context, uint32_t offset, uint32_t port)
{
	struct trees *trees = context;

	trees_touch(trees, offset);
	mft_use(&trees->mfts, offset);
	vec_push(&trees->by_mlid.at[offset].inherited, port);
	trees->by_mlid.at[offset].may_stay = true;
	env_timer_start(trees->core->env, &trees->grace, INHERITANCE_GRACE);
}

bool trees_is_inherited(const struct trees *trees, uint32_t offset)
{
	return offset < trees->by_mlid.count && trees->by_mlid.at[offset].inherited.count;
}

bool trees_may_belong_to(const struct trees *trees, uint32_t offset, uint16_t pkey)
{
	return !trees_is_inherited(trees, offset) ||
	       inherited_within_partition(trees->core, &trees->by_mlid.at[offset].inherited, pkey);
}

static void end_grace(struct timer *timer)
{
	struct trees *trees = container_of(timer, struct trees, grace);

	for (uint32_t offset = 0; offset < trees->by_mlid.count; offset++) {
		if (trees_is_inherited(trees, offset)) {
			vec_free(&trees->by_mlid.at[offset].inherited);
			trees_touch(trees, offset);
		}
	}
}

/* Takes the new ports over. Both lists ascend. */
static void replace_ports(struct trees *trees, uint32_t offset, const index_vec *new)
{
	index_vec *old = &trees->by_mlid.at[offset].ports;

	for (uint32_t i = 0, j = 0; i < old->count || j < new->count;) {
		uint32_t was = i < old->count ? old->at[i] : NONE;
		uint32_t is = j < new->count ? new->at[j] : NONE;

		if (was != is)
			mft_want(&trees->mfts, MIN(was, is), offset, is < was);
		i += was <= is;
		j += is <= was;
	}
	vec_free(old);
	*old = *new;
}

/* The routes were fitted to what the switches hold, so a tree that stays may gain no trunk. */
static bool keep_as_found(struct trees *trees, uint32_t offset, const member_vec *members,
			  index_vec *ports)
{
	const struct fabric *fabric = trees->core->view->fabric;
	bool may_stay =
		inherited_keep(fabric, &trees->by_mlid.at[offset].inherited, members, ports);

	vec_foreach(port, ports)
		if (fabric_is_trunk(fabric, *port) && !mft_holds(&trees->mfts, *port, offset))
			may_stay = false;
	if (!may_stay)
		ports->count = 0;
	return may_stay;
}

/* Returns the work done. */
static uint32_t compute(struct trees *trees, uint32_t offset)
{
	const struct view *view = trees->core->view;
	struct tree *tree = &trees->by_mlid.at[offset];
	member_vec members = { 0 };
	index_vec ports = { 0 };

	tree->dirty = false;
	trees->events->list_members(trees->context, offset, &members);
	if (members.count)
		mft_use(&trees->mfts, offset);
	if (!view->plan->fits_old_trees)
		tree->may_stay = false;
	if (!tree->may_stay || !keep_as_found(trees, offset, &members, &ports)) {
		tree->may_stay = false;
		indices_sort_unique(&tree->inherited, 0);
		inherited_add_members(view->fabric, &tree->inherited, &members);
		if (members.count)
			multicast_tree(view->plan, view->fabric, FIRST_MULTICAST_LID + offset,
				       members.at, members.count, &ports);
	}
	replace_ports(trees, offset, &ports);

	uint32_t work = TREE_WORK + members.count + ports.count;

	vec_free(&members);
	return work;
}

/* False if there is more to do. */
static bool compute_some(struct trees *trees)
{
	for (uint32_t work = 0; work < SLICE_WORK && trees->next < trees->by_mlid.count;
	     trees->next++)
		if (trees->by_mlid.at[trees->next].dirty)
			work += compute(trees, trees->next);
	return trees->next == trees->by_mlid.count;
}

/* The top goes to the end of a block, so that few joins have to wait for it. */
static void update_top(struct trees *trees)
{
	uint16_t top = FIRST_MULTICAST_LID - 1 +
		       MIN(trees->mfts.blocks_in_use * MLIDS_PER_BLOCK, trees->mfts.capacity);

	if (top > trees->top)
		trees->top_deadline = core_now(trees->core) + TOP_TIMEOUT;
	if (top != trees->top)
		trees->events->set_top(trees->context, top);
	trees->top = top;
}

bool trees_reach(const struct trees *trees, uint32_t offset, uint32_t port)
{
	const struct fabric *fabric = trees->core->view->fabric;

	if (port >= fabric->ports.count || !fabric_is_attached(fabric, port))
		return false;
	if (!fabric_on_switch(fabric, port))
		port = fabric->ports.at[port].peer;
	return mft_is_written(&trees->mfts, fabric_node_of(fabric, port)->switch_index, offset);
}

static void finish_round(struct trees *trees)
{
	trees->events->round_ended(trees->context);
	if (mft_settle(&trees->mfts)) {
		trees->backoff = FIRST_BACKOFF;
		env_timer_stop(trees->core->env, &trees->retry);
	} else if (!timer_is_set(&trees->retry)) {
		env_timer_start(trees->core->env, &trees->retry, trees->backoff);
		trees->backoff = MIN(2 * trees->backoff, MAX_BACKOFF);
	}
	if (mft_end_refusals(&trees->mfts))
		trees_request_round(trees);
}

static void retry(struct timer *timer)
{
	struct trees *trees = container_of(timer, struct trees, retry);

	mft_io_probe(trees->io);
	trees_request_round(trees);
}

/* No group is made, and no table written, until we know what the switches hold. */
static bool prepare(struct trees *trees)
{
	if (!trees->core->view->fabric || !mft_io_read(trees->io))
		return false;
	trees->has_been_ready = true;
	trees->events->ready(trees->context);
	return true;
}

static bool top_is_raised(struct trees *trees)
{
	if (core_now(trees->core) < trees->top_deadline &&
	    !mft_all_forward(&trees->mfts, trees->top - MAX_UNICAST_LID)) {
		env_timer_start(trees->core->env, &trees->step, TOP_POLL_INTERVAL);
		return false;
	}
	trees->top_deadline = 0;
	return true;
}

/* Enters a phase, and starts its work. */
static void change_phase(struct trees *trees, enum tree_phase phase)
{
	bool has_withdrawn = trees->phase == TREES_WITHDRAWING;

	trees->phase = phase;
	switch (phase) {
	case TREES_IDLE:
		agenda_release(trees->core->agenda, &trees->is_awaited);
		break;
	case TREES_WITHDRAWING:
		agenda_await(trees->core->agenda, &trees->is_awaited);
		vec_foreach(tree, &trees->by_mlid)
			tree->dirty = true;
		trees->next = 0;
		break;
	case TREES_CLEARING:
		mft_io_start_pass(trees->io, has_withdrawn ? MFT_PRUNE : MFT_WIPE);
		if (mft_io_is_writing(trees->io))
			agenda_await(trees->core->agenda, &trees->is_awaited);
		break;
	case TREES_COMPUTING:
		trees->events->round_began(trees->context);
		trees->round_wanted = false;
		trees->next = 0;
		break;
	case TREES_PRUNING:
		mft_io_start_pass(trees->io, MFT_PRUNE);
		break;
	case TREES_GRAFTING:
		mft_io_start_pass(trees->io, MFT_GRAFT);
		break;
	case TREES_RAISING_TOP:
		update_top(trees);
		break;
	}
}

static void step(struct timer *timer)
{
	struct trees *trees = container_of(timer, struct trees, step);

	if (trees->phase == TREES_IDLE && trees->round_wanted && prepare(trees) && trees->routed &&
	    !trees->is_held)
		change_phase(trees, TREES_COMPUTING);
	if (trees->phase == TREES_COMPUTING || trees->phase == TREES_WITHDRAWING) {
		if (!compute_some(trees)) {
			wake(trees);
			return;
		}
		change_phase(trees,
			     trees->phase == TREES_COMPUTING ? TREES_PRUNING : TREES_CLEARING);
	}
	if (trees->phase == TREES_CLEARING && !mft_io_is_writing(trees->io)) {
		change_phase(trees, TREES_IDLE);
		wake(trees);
	}
	if (trees->phase == TREES_PRUNING && !mft_io_is_writing(trees->io))
		change_phase(trees, TREES_GRAFTING);
	if (trees->phase == TREES_GRAFTING && !mft_io_is_writing(trees->io))
		change_phase(trees, TREES_RAISING_TOP);
	if (trees->phase == TREES_RAISING_TOP && top_is_raised(trees)) {
		change_phase(trees, TREES_IDLE);
		finish_round(trees);
		if (trees->round_wanted)
			wake(trees);
	}
	if (trees->is_held)
		agenda_wake(trees->core->agenda);
}

static void abandon_round(struct trees *trees)
{
	mft_io_cancel_pass(trees->io);
	change_phase(trees, TREES_IDLE);
	trees_request_round(trees);
}

void trees_hold(struct trees *trees)
{
	trees->is_held = true;
	if (trees->phase == TREES_COMPUTING)
		abandon_round(trees);
}

bool trees_are_still(struct trees *trees)
{
	return mft_io_read(trees->io) &&
	       (trees->phase == TREES_IDLE || trees->phase == TREES_RAISING_TOP);
}

void trees_describe(const struct trees *trees, index_vec *ports)
{
	mft_list_trunks(&trees->mfts, ports);
}

void trees_release(struct trees *trees)
{
	if (trees->is_held)
		wake(trees);
	trees->is_held = false;
}

static void make_way(struct trees *trees)
{
	bool must_prune = trees->core->view->plan->schedule.prunes_multicast_first;

	abandon_round(trees);
	change_phase(trees, must_prune ? TREES_WITHDRAWING : TREES_CLEARING);
}

void trees_published(struct trees *trees, bool has_new_plan)
{
	trees->routed = false;
	mft_survey(&trees->mfts);
	/* Trees that are being written are whole, and match the routes that are still installed. */
	if (trees->phase == TREES_COMPUTING)
		abandon_round(trees);
	if (has_new_plan)
		make_way(trees);
	trees->is_held = false;
	/* On a cold start, the top can then go out with each switch's other settings. */
	if (!trees->has_been_ready && prepare(trees))
		update_top(trees);
	trees_request_round(trees);
}

void trees_routed(struct trees *trees)
{
	trees->routed = true;
	vec_foreach(tree, &trees->by_mlid)
		tree->dirty = true;
	trees_request_round(trees);
}

void trees_switch_reset(struct trees *trees, uint32_t node, bool was_running)
{
	abandon_round(trees);
	mft_io_reset(trees->io, node, was_running);
}

bool trees_are_routed(const struct trees *trees)
{
	return trees->routed;
}

bool trees_are_idle(const struct trees *trees)
{
	if (trees->phase != TREES_IDLE || trees->round_wanted)
		return false;
	/* A switch that refuses its table is retried for ever. */
	return !timer_is_set(&trees->retry) || trees->mfts.refusing;
}

void trees_audit(struct trees *trees, uint32_t node)
{
	mft_io_audit(trees->io, node);
}

uint32_t trees_capacity(const struct trees *trees)
{
	return trees->mfts.capacity;
}

uint32_t trees_count(const struct trees *trees)
{
	return trees->by_mlid.count;
}

void trees_get_block(const struct trees *trees, uint32_t switch_index, unsigned block,
		     unsigned position, uint8_t *data)
{
	mft_get_block(&trees->mfts, switch_index, block, position, data);
}

static void io_finished(void *context)
{
	wake(context);
}

static void io_needs_round(void *context)
{
	trees_request_round(context);
}

struct trees *trees_create(const struct core *core, const struct tree_events *events, void *context)
{
	struct trees *trees = xmalloc(sizeof(*trees));
	struct mft_io_hooks hooks = { inherit, io_finished, io_needs_round, trees };

	*trees = (struct trees){ .core = core,
				 .events = events,
				 .context = context,
				 .mfts.core = core,
				 .backoff = FIRST_BACKOFF,
				 .step.fire = step,
				 .retry.fire = retry,
				 .grace.fire = end_grace };
	trees->io = mft_io_create(&trees->mfts, hooks);
	return trees;
}

void trees_destroy(struct trees *trees)
{
	env_timer_stop(trees->core->env, &trees->step);
	env_timer_stop(trees->core->env, &trees->retry);
	env_timer_stop(trees->core->env, &trees->grace);
	vec_foreach(tree, &trees->by_mlid) {
		vec_free(&tree->ports);
		vec_free(&tree->inherited);
	}
	vec_free(&trees->by_mlid);
	mft_io_destroy(trees->io);
	mft_free_all(&trees->mfts);
	free(trees);
}
