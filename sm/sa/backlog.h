/*
 * The requests that wait for an answer, and whose turn it is.
 *
 * Each port has a queue, and the queues take turns, a short slice of work at a time. A request that
 * does not finish in its turn is "long": it starts afresh in one of a few slots, of which a port
 * holds at most one. That bounds the memory for replies, and leaves the port's other requests free
 * to pass. Linux fails a query on any error status, but resends one that is unanswered, so what
 * does not fit is dropped and never answered "busy".
 */
#pragma once

#include "sm/sa/query.h"

enum {
	MAX_QUERIES_PER_PORT = 1024,
	MAX_QUERIES = 32768, /* beyond this, only ports with nothing queued are let in */
	MAX_LONG_QUERIES_PER_PORT = 8,
	LONG_QUERY_SLOTS = 8,
};

/* By then the kernel has given up on a join, and long before on a path. */
#define QUERY_LIFETIME (3 * SECOND)

struct backlog *backlog_create(struct sa *sa);
void backlog_destroy(struct backlog *backlog);

/* Drops every request, those that are parked too. */
void backlog_clear(struct sa *sa);

/* Takes the query over. */
void backlog_add(struct query *query);

/* Moves a query to a list of the caller's. It is taken off again if it goes stale. */
enum progress backlog_park(struct query *query, struct query_list *list);

/* Sends the reply to a parked query, and frees it. */
void backlog_answer(struct query *query);

/* A long query can go on, since one of its reads is done. */
void backlog_wake(struct sa *sa);
