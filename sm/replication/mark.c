#include "sm/replication/mark.h"

#include "util/bytes.h"

/* Offsets in SMInfo, whose own fields end at 21. */
enum {
	MARK_SIGNATURE = 32,
	MARK_VERSION = 36,
	MARK_IS_MASTER = 37,
	MARK_HAS_TOLD_HOSTS = 38,
	MARK_RUN = 40,
	MARK_ACTIVITY = 44,
	MARK_EDITION = 48,
	MARK_DIGEST = 56,
};

static const uint8_t signature[] = { 'i', 'b', 's', 'm' };

void mark_write(const struct mark *mark, uint8_t *sm_info)
{
	memcpy(sm_info + MARK_SIGNATURE, signature, sizeof(signature));
	sm_info[MARK_VERSION] = PROTOCOL_VERSION;
	sm_info[MARK_IS_MASTER] = mark->is_master;
	sm_info[MARK_HAS_TOLD_HOSTS] = mark->has_told_hosts;
	put_be32(sm_info + MARK_RUN, mark->run);
	put_be32(sm_info + MARK_ACTIVITY, mark->activity);
	put_be32(sm_info + MARK_EDITION, mark->edition);
	put_be64(sm_info + MARK_DIGEST, mark->digest);
}

struct mark mark_read(const uint8_t *sm_info)
{
	if (memcmp(sm_info + MARK_SIGNATURE, signature, sizeof(signature)) != 0 ||
	    sm_info[MARK_VERSION] != PROTOCOL_VERSION)
		return (struct mark){ 0 };
	return (struct mark){ .run = get_be32(sm_info + MARK_RUN),
			      .activity = get_be32(sm_info + MARK_ACTIVITY),
			      .edition = get_be32(sm_info + MARK_EDITION),
			      .digest = get_be64(sm_info + MARK_DIGEST),
			      .is_master = sm_info[MARK_IS_MASTER],
			      .has_told_hosts = sm_info[MARK_HAS_TOLD_HOSTS] };
}
