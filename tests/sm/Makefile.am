sm_tests = \
	tests/sm/test_failed_plan \
	tests/sm/test_knowledge \
	tests/sm/test_runtime \
	tests/sm/test_stored
sm_scripts = \
	tests/sm/test_harness.sh \
	tests/sm/test_scenarios.sh

check_PROGRAMS += $(sm_tests)
TESTS += $(sm_tests) $(sm_scripts)
EXTRA_DIST += $(sm_scripts)

tests_sm_test_failed_plan_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=plan_compute
tests_sm_test_failed_plan_LDADD = $(TESTBED) $(TEST_LDADD)
tests_sm_test_knowledge_LDADD = $(TESTBED) $(TEST_LDADD)
tests_sm_test_runtime_LDADD = $(TESTBED) $(TEST_LDADD)
tests_sm_test_stored_LDADD = $(TESTBED) $(TEST_LDADD)

check_PROGRAMS += tests/sm/scenario tests/sm/random_faults tests/sm/every_fault
tests_sm_scenario_SOURCES = tests/sm/expect.c tests/sm/scenario.c tests/sm/scenario.h
tests_sm_scenario_LDADD = $(TESTBED) $(LDADD)
tests_sm_random_faults_SOURCES = \
	tests/sm/random/excuses.c tests/sm/random/excuses.h \
	tests/sm/random/hardware.c \
	tests/sm/random/main.c \
	tests/sm/random/members.c tests/sm/random/members.h \
	tests/sm/random/operators.c \
	tests/sm/random/orders.c tests/sm/random/orders.h \
	tests/sm/random/postconditions.c tests/sm/random/postconditions.h \
	tests/sm/random/regain.c tests/sm/random/regain.h \
	tests/sm/random/run.c tests/sm/random/run.h
tests_sm_random_faults_LDADD = $(TESTBED) $(LDADD)
tests_sm_every_fault_SOURCES = tests/sm/every_fault.c tests/sm/random/members.c
tests_sm_every_fault_LDADD = $(CONTROL_FIXTURE) $(TEST_LDADD)

TESTS += tests/sm/random_faults tests/sm/every_fault
EXTRA_DIST += tests/sm/README.md tests/sm/scenarios
