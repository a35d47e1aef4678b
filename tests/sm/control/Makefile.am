sm_control_tests = \
	tests/sm/control/fuzz_order \
	tests/sm/control/test_commands \
	tests/sm/control/test_controllers \
	tests/sm/control/test_drain \
	tests/sm/control/test_fabric \
	tests/sm/control/test_health \
	tests/sm/control/test_jobs \
	tests/sm/control/test_memory \
	tests/sm/control/test_names \
	tests/sm/control/test_state \
	tests/sm/control/test_tenants
sm_control_scripts = \
	tests/sm/control/test_api.sh \
	tests/sm/control/test_dump.sh \
	tests/sm/control/test_metrics.sh \
	tests/sm/control/test_operator.sh \
	tests/sm/control/test_page.sh \
	tests/sm/control/test_slurm.sh

check_PROGRAMS += $(sm_control_tests)
TESTS += $(sm_control_tests) $(sm_control_scripts)
EXTRA_DIST += $(sm_control_scripts)

tests_sm_control_test_commands_LDADD = $(CONTROL_FIXTURE) $(TEST_LDADD)
tests_sm_control_fuzz_order_LDADD = $(FUZZ_LIBS)
tests_sm_control_fuzz_order_DEPENDENCIES = $(noinst_LIBRARIES)
tests_sm_control_test_controllers_LDADD = $(CONTROL_FIXTURE) $(TEST_LDADD)
tests_sm_control_test_drain_LDADD = $(CONTROL_FIXTURE) $(TEST_LDADD)
tests_sm_control_test_fabric_LDADD = $(TEST_LDADD)
tests_sm_control_test_health_LDADD = $(CONTROL_FIXTURE) $(TEST_LDADD)
tests_sm_control_test_jobs_LDADD = $(CONTROL_FIXTURE) $(TEST_LDADD)
tests_sm_control_test_memory_LDADD = $(CONTROL_FIXTURE) $(TEST_LDADD)
tests_sm_control_test_names_LDADD = $(CONTROL_FIXTURE) $(TEST_LDADD)
tests_sm_control_test_state_LDADD = $(CONTROL_FIXTURE) $(TEST_LDADD)
tests_sm_control_test_tenants_LDADD = $(CONTROL_FIXTURE) $(TEST_LDADD)

EXTRA_DIST += tests/sm/control/browser.py tests/sm/control/clients.py tests/sm/control/controller.py
