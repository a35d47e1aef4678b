system_helpers = tests/system/listen tests/system/topology
system_scripts = \
	tests/system/test_bringup.sh \
	tests/system/test_faults.sh \
	tests/system/test_install.sh \
	tests/system/test_pair.sh \
	tests/system/test_port.sh \
	tests/system/test_servers.sh \
	tests/system/test_service.sh \
	tests/system/test_state.sh \
	tests/system/test_tenant.sh

check_PROGRAMS += $(system_helpers)
TESTS += $(system_scripts)

EXTRA_DIST += $(system_scripts) quickstart \
	tests/system/asan.supp tests/system/lsan.supp tests/system/tsan.supp \
	tests/system/demo.sh tests/system/lib.sh tests/system/routes.awk tests/system/servers.py

# The tests that run real threads, for ThreadSanitizer.
thread_programs = tests/mad/test_hca tests/sm/daemon/test_loop tests/routing/test_determinism
thread_scripts = tests/system/test_faults.sh tests/system/test_service.sh tests/system/test_state.sh

check-threads: all
	$(MAKE) $(AM_MAKEFLAGS) check-TESTS TESTS='$(thread_programs) $(thread_scripts)' \
		check_PROGRAMS='$(thread_programs) $(system_helpers)'

print-cppflags:
	@echo $(filter -DPACKAGE_VERSION=%,$(DEFS)) $(AM_CPPFLAGS)

.PHONY: check-threads print-cppflags
