#include "sm/daemon/check.h"

#include "sm/state/assemble.h"
#include "sm/state/documents.h"

enum check_result check_against_state(struct env *env, const struct config *config,
				      const char *path, struct buffer *damage, struct error *error)
{
	struct state *state = state_open(env, state_documents, error);

	if (!state)
		return CHECK_BAD_STATE;
	for (const struct state_document *const *each = state_documents; damage && *each; each++)
		if (state_damage(state, *each))
			buffer_printf(damage, "warning: %s\n", state_damage(state, *each));

	struct config *trial = config_copy(config);
	bool good = assemble_config(state, trial, NULL, error);

	config_free(trial);
	state_close(state);
	if (good)
		return CHECK_PASSED;
	error_prefix(error, "%s: ", path);
	return CHECK_BAD_CONFIG;
}
