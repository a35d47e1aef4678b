check_PROGRAMS += tests/manager/test_knowledge tests/manager/test_stored
TESTS += tests/manager/test_knowledge tests/manager/test_stored
tests_manager_test_knowledge_LDADD = tests/sm/libtestbed.a $(TEST_LDADD)
tests_manager_test_stored_LDADD = tests/sm/libtestbed.a $(TEST_LDADD)

check_PROGRAMS += tests/manager/test_failed_plan
TESTS += tests/manager/test_failed_plan
tests_manager_test_failed_plan_LDADD = tests/sm/libtestbed.a $(TEST_LDADD)
tests_manager_test_failed_plan_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=plan_compute
