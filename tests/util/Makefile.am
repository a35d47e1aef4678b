util_tests = \
	tests/util/fuzz_hostlist \
	tests/util/test_containers \
	tests/util/test_text

check_PROGRAMS += $(util_tests)
TESTS += $(util_tests)

tests_util_test_containers_LDADD = $(TEST_LDADD)
tests_util_test_text_LDADD = $(TEST_LDADD)
tests_util_fuzz_hostlist_LDADD = $(FUZZ_LIBS)
tests_util_fuzz_hostlist_DEPENDENCIES = $(noinst_LIBRARIES)
