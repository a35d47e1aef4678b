/* The joins whose replies are ready, and wait until the group's tree reaches their port. */
#pragma once

#include "sm/sa/query.h"

struct joins *joins_create(void);

/* Parks the query. */
enum progress joins_await_tree(struct query *query, uint32_t offset, uint32_t port);

/* A round of the trees answers only the joins that came before it began. */
void joins_begin_round(struct sa *sa);
void joins_end_round(struct sa *sa);
