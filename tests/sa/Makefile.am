EXTRA_DIST += docs/sa.md tests/sa/test_tools.sh

check_LIBRARIES += tests/sa/libsite.a
tests_sa_libsite_a_SOURCES = tests/sa/requests.c tests/sa/requests.h tests/sa/site.c tests/sa/site.h
SITE_LIBS = tests/sa/libsite.a tests/sm/libtestbed.a

SA_TESTS = tests/sa/test_groups tests/sa/test_load tests/sa/test_paths tests/sa/test_records \
	tests/sa/test_registrations tests/sa/test_room tests/sa/test_trees
check_PROGRAMS += $(SA_TESTS)
TESTS += $(SA_TESTS) tests/sa/test_tools.sh
tests_sa_test_groups_LDADD = $(SITE_LIBS) $(TEST_LDADD)
tests_sa_test_load_LDADD = $(SITE_LIBS) $(TEST_LDADD)
tests_sa_test_paths_LDADD = $(SITE_LIBS) $(TEST_LDADD)
tests_sa_test_records_LDADD = $(SITE_LIBS) $(TEST_LDADD)
tests_sa_test_registrations_LDADD = $(SITE_LIBS) $(TEST_LDADD)
tests_sa_test_room_LDADD = $(SITE_LIBS) $(TEST_LDADD)
tests_sa_test_trees_LDADD = $(SITE_LIBS) $(TEST_LDADD)

check_PROGRAMS += tests/sa/fuzz
TESTS += tests/sa/fuzz
tests_sa_fuzz_LDADD = $(SITE_LIBS) $(FUZZ_LIBS)
tests_sa_fuzz_DEPENDENCIES = $(SITE_LIBS) $(noinst_LIBRARIES)

EXTRA_PROGRAMS += tests/sa/bench
tests_sa_bench_LDADD = $(SITE_LIBS) $(LDADD)
