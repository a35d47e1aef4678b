#include "sm/election/doubt.h"

enum {
	MAX_DOUBLINGS = 10,
	DOUBTS_WITHOUT_DELAY = 2,
};

#define MEMORY HOUR

void doubt_raise(struct doubt *doubt, const char *reason, usec_t now)
{
	if (now - doubt->acted_at > MEMORY)
		doubt->recent = 0;
	doubt->reason = reason;
}

bool doubt_is_due(const struct doubt *doubt, usec_t now)
{
	if (!doubt->reason)
		return false;
	if (doubt->recent < DOUBTS_WITHOUT_DELAY)
		return true;
	return now - doubt->acted_at >= SECOND << doubt->recent;
}

const char *doubt_act(struct doubt *doubt, usec_t now)
{
	doubt->acted_at = now;
	if (doubt->recent < MAX_DOUBLINGS)
		doubt->recent++;
	return doubt->reason;
}

void doubt_dismiss(struct doubt *doubt)
{
	doubt->reason = NULL;
}
