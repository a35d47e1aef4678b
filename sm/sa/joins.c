#include "sm/sa/joins.h"

#include "sm/sa/backlog.h"
#include "sm/sa/state.h"

/* Each query has its MLID's offset in cursor.outer, and its port in cursor.inner. */
struct joins {
	struct query_list for_next_round, for_this_round;
};

struct joins *joins_create(void)
{
	struct joins *joins = xmalloc(sizeof(*joins));

	TAILQ_INIT(&joins->for_next_round);
	TAILQ_INIT(&joins->for_this_round);
	return joins;
}

enum progress joins_await_tree(struct query *query, uint32_t offset, uint32_t port)
{
	query->cursor.outer = offset;
	query->cursor.inner = port;
	trees_request_round(query->sm->trees);
	return backlog_park(query, &query->sa->joins->for_next_round);
}

void joins_begin_round(struct sa *sa)
{
	for (struct query *query; (query = TAILQ_FIRST(&sa->joins->for_next_round));)
		backlog_park(query, &sa->joins->for_this_round);
}

void joins_end_round(struct sa *sa)
{
	struct query *query = TAILQ_FIRST(&sa->joins->for_this_round);

	while (query) {
		struct query *next = TAILQ_NEXT(query, link);

		if (trees_reach(sa->sm->trees, query->cursor.outer, query->cursor.inner))
			backlog_answer(query);
		query = next;
	}
}
