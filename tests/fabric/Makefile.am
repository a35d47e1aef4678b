fabric_tests = \
	tests/fabric/fuzz_topology \
	tests/fabric/test_capture \
	tests/fabric/test_topology

check_PROGRAMS += $(fabric_tests)
TESTS += $(fabric_tests)

tests_fabric_fuzz_topology_LDADD = $(FUZZ_LIBS)
tests_fabric_fuzz_topology_DEPENDENCIES = $(noinst_LIBRARIES)
tests_fabric_test_capture_LDADD = $(TEST_LDADD)
tests_fabric_test_topology_LDADD = $(TEST_LDADD)
