qos_tests = \
	tests/qos/test_arbiter \
	tests/qos/test_fabric \
	tests/qos/test_policy

check_PROGRAMS += $(qos_tests)
TESTS += $(qos_tests)

tests_qos_test_arbiter_LDADD = $(TEST_LDADD)
tests_qos_test_fabric_LDADD = $(TESTBED) $(TEST_LDADD)
tests_qos_test_policy_LDADD = $(TEST_LDADD)
