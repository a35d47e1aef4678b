/*
 * A master's records, on their way to one standby.
 *
 * When a volume may have changed, the feed passes over it a slice at a time, sends the records that
 * differ from what it last sent, and seals it. A pass over the fabric runs only while the master is
 * at rest, and starts again if it is disturbed. So a repair never waits, and a seal is always on a
 * state that the fabric has really been in.
 */
#pragma once

#include "sm/replication/link.h"
#include "sm/replication/mark.h"
#include "sm/replication/records.h"

/* The source and the mark must last. */
struct feed *feed_create(const struct core *core, struct link *link,
			 const struct record_source *source, const struct mark *mark);
void feed_destroy(struct feed *feed);

void feed_note_change(struct feed *feed, enum volume_id volume);

/* The mark's activity has risen. */
void feed_note_busy(struct feed *feed);

/* Does a slice of the work, and has the agenda woken for the next. */
void feed_review(struct feed *feed);

/* Whether all has been sent that can be, until the master is next at rest. */
bool feed_is_drained(const struct feed *feed);

/* Since when there has been something to send; 0 if all has been sealed. */
usec_t feed_behind_since(const struct feed *feed);
