sm_sa_tests = \
	tests/sm/sa/fuzz_requests \
	tests/sm/sa/test_groups \
	tests/sm/sa/test_load \
	tests/sm/sa/test_paths \
	tests/sm/sa/test_records \
	tests/sm/sa/test_registrations \
	tests/sm/sa/test_room \
	tests/sm/sa/test_routers \
	tests/sm/sa/test_trees
sm_sa_scripts = tests/sm/sa/test_routers_and_fdr10.sh tests/sm/sa/test_tools.sh

check_PROGRAMS += $(sm_sa_tests)
TESTS += $(sm_sa_tests) $(sm_sa_scripts)
EXTRA_DIST += $(sm_sa_scripts)

tests_sm_sa_fuzz_requests_LDADD = $(SA_FIXTURE) $(FUZZ_LIBS)
tests_sm_sa_fuzz_requests_DEPENDENCIES = $(SA_FIXTURE) $(noinst_LIBRARIES)
tests_sm_sa_test_groups_LDADD = $(SA_FIXTURE) $(TEST_LDADD)
tests_sm_sa_test_load_LDADD = $(SA_FIXTURE) $(TEST_LDADD)
tests_sm_sa_test_paths_LDADD = $(SA_FIXTURE) $(TEST_LDADD)
tests_sm_sa_test_records_LDADD = $(SA_FIXTURE) $(TEST_LDADD)
tests_sm_sa_test_registrations_LDADD = $(SA_FIXTURE) $(TEST_LDADD)
tests_sm_sa_test_room_LDADD = $(SA_FIXTURE) $(TEST_LDADD)
tests_sm_sa_test_routers_LDADD = $(SA_FIXTURE) $(TEST_LDADD)
tests_sm_sa_test_trees_LDADD = $(SA_FIXTURE) $(TEST_LDADD)

EXTRA_PROGRAMS += tests/sm/sa/bench
tests_sm_sa_bench_LDADD = $(SA_FIXTURE) $(LDADD)
