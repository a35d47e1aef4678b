check_PROGRAMS += tests/config/test_config tests/config/test_documented tests/config/test_runtime
TESTS += tests/config/test_config tests/config/test_documented tests/config/test_runtime
tests_config_test_config_LDADD = $(TEST_LDADD)
tests_config_test_documented_LDADD = $(TEST_LDADD)
tests_config_test_runtime_LDADD = tests/sm/libtestbed.a $(TEST_LDADD)
EXTRA_DIST += tests/config/scratch.h tests/config/support.h

TESTS += tests/config/import.sh tests/config/import_settings.sh tests/config/same_as_opensm.sh
EXTRA_DIST += tests/config/import.sh tests/config/import_settings.sh \
	tests/config/same_as_opensm.sh

TESTS += tests/config/name_map.sh
EXTRA_DIST += tests/config/name_map.sh
