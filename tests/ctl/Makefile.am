ctl_tests = tests/ctl/fuzz_import tests/ctl/fuzz_jobs
ctl_scripts = \
	tests/ctl/test_import.sh \
	tests/ctl/test_import_settings.sh \
	tests/ctl/test_name_map.sh \
	tests/ctl/test_same_as_opensm.sh

check_PROGRAMS += $(ctl_tests)
TESTS += $(ctl_tests) $(ctl_scripts)
EXTRA_DIST += $(ctl_scripts)

tests_ctl_fuzz_import_LDADD = $(FUZZ_LIBS)
tests_ctl_fuzz_import_DEPENDENCIES = $(noinst_LIBRARIES)
tests_ctl_fuzz_jobs_LDADD = $(FUZZ_LIBS)
tests_ctl_fuzz_jobs_DEPENDENCIES = $(noinst_LIBRARIES)
