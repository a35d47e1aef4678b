check_PROGRAMS += tests/fabric/topology_test
TESTS += tests/fabric/topology_test
tests_fabric_topology_test_LDADD = $(TEST_LDADD)

check_PROGRAMS += tests/fabric/capture_test
TESTS += tests/fabric/capture_test
tests_fabric_capture_test_LDADD = $(TEST_LDADD)
