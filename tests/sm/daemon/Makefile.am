sm_daemon_tests = tests/sm/daemon/test_loop

check_PROGRAMS += $(sm_daemon_tests)
TESTS += $(sm_daemon_tests)

tests_sm_daemon_test_loop_LDADD = $(TEST_LDADD)
