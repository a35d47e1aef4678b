/*
 * What hosts have registered, as records for the SA of the next master. Groups have the even
 * numbers, and ports the odd ones. They are written at different moments, so one may name another
 * that is missing. Whatever does not fit is left out: every host is told to register again anyway.
 */
#pragma once

#include "sm/sa/sa.h"

uint32_t bequest_count(const struct sa *sa);
void bequest_write(const struct sa *sa, uint32_t index, struct buffer *out);

/* Into an SA that has nothing yet. */
void bequest_take(struct sa *sa, const struct volume *volume);
