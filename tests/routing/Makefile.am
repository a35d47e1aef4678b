routing_fixture = tests/routing/traffic.c tests/routing/fixture.c tests/routing/fixture.h
routing_tests = tests/routing/test_bounds \
	tests/routing/test_determinism tests/routing/test_engines tests/routing/test_faults \
	tests/routing/test_jobs tests/routing/test_judge tests/routing/test_rates tests/routing/test_repair \
	tests/routing/test_roots tests/routing/test_verify

check_PROGRAMS += $(routing_tests)
TESTS += $(routing_tests) tests/routing/test_plan.sh
EXTRA_DIST += tests/routing/test_plan.sh

tests_routing_test_bounds_SOURCES = tests/routing/test_bounds.c $(routing_fixture)
tests_routing_test_bounds_LDADD = $(TEST_LDADD)

tests_routing_test_determinism_SOURCES = tests/routing/test_determinism.c $(routing_fixture)
tests_routing_test_determinism_LDADD = $(TEST_LDADD)

tests_routing_test_engines_SOURCES = tests/routing/test_engines.c $(routing_fixture)
tests_routing_test_engines_LDADD = $(TEST_LDADD)

tests_routing_test_faults_SOURCES = tests/routing/test_faults.c $(routing_fixture)
tests_routing_test_faults_LDADD = $(TEST_LDADD)

tests_routing_test_jobs_SOURCES = tests/routing/test_jobs.c $(routing_fixture)
tests_routing_test_jobs_LDADD = $(TEST_LDADD)

tests_routing_test_judge_SOURCES = tests/routing/test_judge.c $(routing_fixture)
tests_routing_test_judge_LDADD = $(TEST_LDADD)

tests_routing_test_rates_SOURCES = tests/routing/test_rates.c $(routing_fixture)
tests_routing_test_rates_LDADD = $(TEST_LDADD)

tests_routing_test_repair_SOURCES = tests/routing/test_repair.c $(routing_fixture)
tests_routing_test_repair_LDADD = $(TEST_LDADD)

tests_routing_test_roots_SOURCES = tests/routing/test_roots.c $(routing_fixture)
tests_routing_test_roots_LDADD = $(TEST_LDADD)

tests_routing_test_verify_SOURCES = tests/routing/test_verify.c $(routing_fixture)
tests_routing_test_verify_LDADD = $(TEST_LDADD)

EXTRA_PROGRAMS += tests/routing/bench
