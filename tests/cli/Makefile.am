cli_tests = \
	tests/cli/fuzz_words \
	tests/cli/test_report

check_PROGRAMS += $(cli_tests)
TESTS += $(cli_tests)

tests_cli_fuzz_words_LDADD = $(FUZZ_LIBS)
tests_cli_fuzz_words_DEPENDENCIES = $(noinst_LIBRARIES)
tests_cli_test_report_LDADD = $(TEST_LDADD)
