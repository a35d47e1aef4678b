#include "sm/multicast/trees.h"

#include "sm/multicast/inherited.h"
#include "sm/sa/state.h"

enum {
	SLICE_WORK = 4096, /* in members and ports */
	TREE_WORK = 64,
};

#define FIRST_BACKOFF (50 * MSEC)
#define MAX_BACKOFF (10 * SECOND)
#define TOP_POLL_INTERVAL MSEC
#define TOP_TIMEOUT (500 * MSEC)

void trees_wake(struct sa *sa)
{
	if (!timer_is_set(&sa->trees.step))
		env_timer_start(sa->sm->env, &sa->trees.step, 0);
}

void trees_request_round(struct sa *sa)
{
	sa->trees.round_wanted = true;
	trees_wake(sa);
}

void trees_touch(struct sa *sa, uint32_t offset)
{
	struct trees *trees = &sa->trees;

	while (trees->by_mlid.count <= offset)
		vec_push(&trees->by_mlid, (struct tree){ 0 });
	trees->by_mlid.at[offset].dirty = true;
	trees_request_round(sa);
}

enum progress trees_await(struct query *query, uint32_t offset, uint32_t port)
{
	query->cursor.outer = offset;
	query->cursor.inner = port;
	trees_request_round(query->sa);
	return backlog_park(query, &query->sa->trees.waiting);
}

void trees_inherit(struct sa *sa, uint32_t offset, uint32_t port)
{
	trees_touch(sa, offset);
	mft_use(sa, offset);
	vec_push(&sa->trees.by_mlid.at[offset].inherited, port);
	env_timer_start(sa->sm->env, &sa->trees.grace, INHERITANCE_GRACE);
}

bool trees_is_inherited(const struct sa *sa, uint32_t offset)
{
	return offset < sa->trees.by_mlid.count && sa->trees.by_mlid.at[offset].inherited.count;
}

bool trees_may_belong_to(const struct sa *sa, uint32_t offset, uint16_t pkey)
{
	return !trees_is_inherited(sa, offset) ||
	       inherited_within_partition(sa, &sa->trees.by_mlid.at[offset].inherited, pkey);
}

static void end_grace(struct timer *timer)
{
	struct sa *sa = container_of(timer, struct sa, trees.grace);

	for (uint32_t offset = 0; offset < sa->trees.by_mlid.count; offset++) {
		if (trees_is_inherited(sa, offset)) {
			vec_free(&sa->trees.by_mlid.at[offset].inherited);
			trees_touch(sa, offset);
		}
	}
}

static void gather_members(const struct sa *sa, uint32_t offset, member_vec *members)
{
	const struct fabric *fabric = sa->sm->view.fabric;
	const struct group *group;

	LIST_FOREACH(group, &sa->groups.by_mlid[offset], sharing) {
		vec_foreach(member, &group->public.members) {
			uint32_t port = map_get(&fabric->port_by_guid, member->port_guid);

			if (port != NONE)
				*vec_add(members) =
					(struct multicast_member){ port, member->join_state &
										 JOIN_RECEIVES };
		}
	}
}

/* Takes the new ports over. Both lists ascend. */
static void replace_ports(struct sa *sa, uint32_t offset, const index_vec *new)
{
	index_vec *old = &sa->trees.by_mlid.at[offset].ports;

	for (uint32_t i = 0, j = 0; i < old->count || j < new->count;) {
		uint32_t was = i < old->count ? old->at[i] : NONE;
		uint32_t is = j < new->count ? new->at[j] : NONE;

		if (was != is)
			mft_want(sa, MIN(was, is), offset, is < was);
		i += was <= is;
		j += is <= was;
	}
	vec_free(old);
	*old = *new;
}

/* Returns the work done. */
static uint32_t compute(struct sa *sa, uint32_t offset)
{
	const struct view *view = &sa->sm->view;
	struct tree *tree = &sa->trees.by_mlid.at[offset];
	member_vec members = { 0 };
	index_vec ports = { 0 };

	tree->dirty = false;
	gather_members(sa, offset, &members);
	if (members.count)
		mft_use(sa, offset);
	if (!inherited_keep(view->fabric, &tree->inherited, &members, &ports)) {
		inherited_add_members(view->fabric, &tree->inherited, &members);
		if (members.count)
			multicast_tree(view->plan, view->fabric, FIRST_MULTICAST_LID + offset,
				       members.at, members.count, &ports);
	}
	replace_ports(sa, offset, &ports);

	uint32_t work = TREE_WORK + members.count + ports.count;

	vec_free(&members);
	return work;
}

/* False if there is more to do. */
static bool compute_some(struct sa *sa)
{
	struct trees *trees = &sa->trees;

	for (uint32_t work = 0; work < SLICE_WORK && trees->next < trees->by_mlid.count;
	     trees->next++)
		if (trees->by_mlid.at[trees->next].dirty)
			work += compute(sa, trees->next);
	return trees->next == trees->by_mlid.count;
}

/* The top goes to the end of a block, so that few joins have to wait for it. */
static void update_top(struct sa *sa)
{
	struct trees *trees = &sa->trees;
	uint16_t top = FIRST_MULTICAST_LID - 1 +
		       MIN(sa->mfts.blocks_in_use * MLIDS_PER_BLOCK, sa->mfts.capacity);

	if (top > trees->top)
		trees->top_deadline = env_now(sa->sm->env) + TOP_TIMEOUT;
	if (top != trees->top)
		sm_set_multicast_top(sa->sm, top);
	trees->top = top;
}

/* Trouble elsewhere in the tree does not hold a join back, so long as its own switch is ready. */
static bool reaches(const struct sa *sa, uint32_t offset, uint32_t port)
{
	const struct fabric *fabric = sa->sm->view.fabric;

	if (port >= fabric->ports.count || !fabric_is_attached(fabric, port))
		return false;
	if (!fabric_on_switch(fabric, port))
		port = fabric->ports.at[port].peer;
	return mft_is_written(sa, fabric_node_of(fabric, port)->switch_index, offset);
}

static void finish_round(struct sa *sa)
{
	struct trees *trees = &sa->trees;

	for (struct query *query = TAILQ_FIRST(&trees->answering), *next; query; query = next) {
		next = TAILQ_NEXT(query, link);
		if (reaches(sa, query->cursor.outer, query->cursor.inner))
			backlog_answer(query);
	}
	if (mft_settle(sa)) {
		trees->backoff = FIRST_BACKOFF;
		env_timer_stop(sa->sm->env, &trees->retry);
	} else if (!timer_is_set(&trees->retry)) {
		env_timer_start(sa->sm->env, &trees->retry, trees->backoff);
		trees->backoff = MIN(2 * trees->backoff, MAX_BACKOFF);
	}
}

static void retry(struct timer *timer)
{
	struct sa *sa = container_of(timer, struct sa, trees.retry);

	mft_io_probe(sa);
	trees_request_round(sa);
}

/* No group is made, and no table written, until we know what the switches hold. */
static bool prepare(struct sa *sa)
{
	if (!sa->sm->view.fabric || !mft_io_read(sa))
		return false;
	if (!sa->groups.started || groups_can_catch_up(sa))
		groups_configure(sa);
	return true;
}

static bool begin_round(struct sa *sa)
{
	struct trees *trees = &sa->trees;

	if (!trees->round_wanted || !prepare(sa) || !trees->routed)
		return false;
	for (struct query *query; (query = TAILQ_FIRST(&trees->waiting));)
		backlog_park(query, &trees->answering);
	trees->round_wanted = false;
	trees->next = 0;
	return true;
}

static bool top_is_raised(struct sa *sa)
{
	struct trees *trees = &sa->trees;

	if (env_now(sa->sm->env) < trees->top_deadline &&
	    !mft_all_forward(sa, trees->top - MAX_UNICAST_LID)) {
		env_timer_start(sa->sm->env, &trees->step, TOP_POLL_INTERVAL);
		return false;
	}
	trees->top_deadline = 0;
	return true;
}

static void step(struct timer *timer)
{
	struct sa *sa = container_of(timer, struct sa, trees.step);
	struct trees *trees = &sa->trees;

	if (trees->phase == ROUND_NONE && begin_round(sa))
		trees->phase = ROUND_COMPUTING;
	if (trees->phase == ROUND_COMPUTING) {
		if (!compute_some(sa)) {
			trees_wake(sa);
			return;
		}
		trees->phase = ROUND_PRUNING;
		mft_io_start_pass(sa, MFT_PRUNE);
	}
	if (trees->phase == ROUND_PRUNING && !mft_io_is_writing(sa)) {
		trees->phase = ROUND_GRAFTING;
		mft_io_start_pass(sa, MFT_GRAFT);
	}
	if (trees->phase == ROUND_GRAFTING && !mft_io_is_writing(sa)) {
		trees->phase = ROUND_RAISING_TOP;
		update_top(sa);
	}
	if (trees->phase == ROUND_RAISING_TOP && top_is_raised(sa)) {
		trees->phase = ROUND_NONE;
		finish_round(sa);
		if (trees->round_wanted)
			trees_wake(sa);
	}
}

/* The joins that it would have answered go to the next. */
static void abandon_round(struct sa *sa)
{
	mft_io_cancel_pass(sa);
	sa->trees.phase = ROUND_NONE;
	trees_request_round(sa);
}

void trees_published(struct sa *sa)
{
	sa->trees.routed = false;
	mft_survey(sa);
	/* Trees that are being written are whole, and match the routes that are still installed. */
	if (sa->trees.phase == ROUND_COMPUTING)
		abandon_round(sa);
	/* On a cold start, the top can then go out with each switch's other settings. */
	if (!sa->groups.started && prepare(sa))
		update_top(sa);
	trees_request_round(sa);
}

void trees_routed(struct sa *sa)
{
	sa->trees.routed = true;
	vec_foreach(tree, &sa->trees.by_mlid)
		tree->dirty = true;
	trees_request_round(sa);
}

void trees_switch_reset(struct sa *sa, uint32_t node, bool was_running)
{
	abandon_round(sa);
	mft_io_reset(sa, node, was_running);
}

bool trees_are_idle(const struct sa *sa)
{
	const struct trees *trees = &sa->trees;

	if (trees->phase != ROUND_NONE || trees->round_wanted)
		return false;
	return !timer_is_set(&trees->retry) || sa->mfts.refusing; /* those are retried for ever */
}

void trees_init(struct sa *sa)
{
	sa->trees = (struct trees){ .backoff = FIRST_BACKOFF,
				    .step.fire = step,
				    .retry.fire = retry,
				    .grace.fire = end_grace };
	TAILQ_INIT(&sa->trees.waiting);
	TAILQ_INIT(&sa->trees.answering);
}

void trees_clear(struct sa *sa)
{
	struct trees *trees = &sa->trees;

	assert(TAILQ_EMPTY(&trees->waiting) && TAILQ_EMPTY(&trees->answering));
	env_timer_stop(sa->sm->env, &trees->step);
	env_timer_stop(sa->sm->env, &trees->retry);
	env_timer_stop(sa->sm->env, &trees->grace);
	vec_foreach(tree, &trees->by_mlid) {
		vec_free(&tree->ports);
		vec_free(&tree->inherited);
	}
	vec_free(&trees->by_mlid);
	trees_init(sa);
}
