/*
 * What follows when no plan passes the verifier. The linker puts our planner before the real one.
 */
#include "tests/support/testbed.h"
#include "tests/support/unit.h"

static bool planning_fails;
static enum plan_goal last_goal;

struct plan *__real_plan_compute(const struct plan_request *request, struct error *error);
struct plan *__wrap_plan_compute(const struct plan_request *request, struct error *error);

struct plan *__wrap_plan_compute(const struct plan_request *request, struct error *error)
{
	last_goal = request->goal;
	if (!planning_fails)
		return __real_plan_compute(request, error);
	error_set(error, "a planted fault");
	return NULL;
}

static void new_routing_options_outlast_a_failed_plan(UNUSED void **state)
{
	struct testbed *bed = testbed_create("fat2,radix=4", 1);
	struct testbed_manager *manager = testbed_start(bed, "host0", "");
	struct error error;

	testbed_settle(bed);
	planning_fails = true;
	sm_reload(manager->sm, config_parse("[routing]\nengine = acyclic\n", "ibsmd.conf", &error));
	testbed_settle(bed);
	assert_non_null(strstr(buffer_text(&manager->host->log), "no safe routes"));
	assert_int_equal(manager->sm->view.plan->engine, ENGINE_HIERARCHICAL);

	planning_fails = false;
	lab_unplug(bed->lab, testbed_port(bed, "host7"));
	testbed_settle(bed);
	assert_int_equal(last_goal, PLAN_AFRESH);
	assert_int_equal(manager->sm->view.plan->engine, ENGINE_ACYCLIC);
	testbed_destroy(bed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(new_routing_options_outlast_a_failed_plan),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
