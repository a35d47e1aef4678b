system_programs = tests/system/test_hca tests/system/test_loop
system_helpers = tests/system/listen tests/system/topology
system_scripts = \
	tests/system/test_bringup.sh \
	tests/system/test_faults.sh \
	tests/system/test_install.sh \
	tests/system/test_port.sh \
	tests/system/test_servers.sh \
	tests/system/test_service.sh \
	tests/system/test_state.sh

check_PROGRAMS += $(system_programs) $(system_helpers)
TESTS += $(system_programs) $(system_scripts)

tests_system_test_hca_SOURCES = \
	tests/system/fake_umad.c tests/system/fake_umad.h tests/system/test_hca.c
tests_system_test_hca_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=scandir,--wrap=file_read
tests_system_test_hca_LDADD = $(TEST_LDADD)
tests_system_test_loop_LDADD = $(TEST_LDADD)

EXTRA_DIST += $(system_scripts) quickstart \
	tests/system/asan.supp tests/system/lsan.supp tests/system/tsan.supp \
	tests/system/demo.sh tests/system/lib.sh tests/system/routes.awk tests/system/servers.py

# The tests that run real threads, for ThreadSanitizer.
thread_programs = $(system_programs) tests/routing/test_determinism
thread_scripts = tests/system/test_faults.sh tests/system/test_service.sh tests/system/test_state.sh

check-threads: all
	$(MAKE) $(AM_MAKEFLAGS) check-TESTS TESTS='$(thread_programs) $(thread_scripts)' \
		check_PROGRAMS='$(thread_programs) $(system_helpers)'

print-cppflags:
	@echo $(filter -DPACKAGE_VERSION=%,$(DEFS)) $(AM_CPPFLAGS)

.PHONY: check-threads print-cppflags
