config_tests = \
	tests/config/fuzz_config \
	tests/config/test_config \
	tests/config/test_documented

check_PROGRAMS += $(config_tests)
TESTS += $(config_tests)

tests_config_fuzz_config_LDADD = $(FUZZ_LIBS)
tests_config_fuzz_config_DEPENDENCIES = $(noinst_LIBRARIES)
tests_config_test_config_LDADD = $(TEST_LDADD)
tests_config_test_documented_LDADD = $(TEST_LDADD)
