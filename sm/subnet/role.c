#include "sm/subnet/role.h"

#include "sm/subnet/agenda.h"

struct role {
	const struct core *core;
	enum sm_state state;
	struct write_lease lease;
};

struct role *role_create(const struct core *core)
{
	struct role *role = xmalloc(sizeof(*role));

	*role = (struct role){ .core = core, .state = SM_DISCOVERING };
	return role;
}

void role_destroy(struct role *role)
{
	free(role);
}

enum sm_state role_state(const struct role *role)
{
	return role->state;
}

bool role_is_master(const struct role *role)
{
	return role->state == SM_MASTER;
}

bool role_may_write(const struct role *role)
{
	if (agenda_is_busy(role->core->agenda))
		return core_now(role->core) < role->lease.until_while_busy;
	return core_now(role->core) < role->lease.until;
}

void role_set(struct role *role, enum sm_state state, struct write_lease lease)
{
	role->state = state;
	role->lease = lease;
}
