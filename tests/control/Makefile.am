check_LIBRARIES += tests/control/libdesk.a
tests_control_libdesk_a_SOURCES = tests/control/desk.c tests/control/desk.h tests/control/check.h
DESK_LIBS = tests/control/libdesk.a tests/sm/libtestbed.a $(TEST_LDADD)

control_programs = \
	tests/control/fuzz_words \
	tests/control/test_commands \
	tests/control/test_drain \
	tests/control/test_fabric \
	tests/control/test_health \
	tests/control/test_names \
	tests/control/test_report \
	tests/control/test_state \
	tests/control/test_tenants
control_scripts = tests/control/metrics.sh tests/control/operator.sh tests/control/page.sh

check_PROGRAMS += $(control_programs)
TESTS += $(control_programs) $(control_scripts)
EXTRA_DIST += $(control_scripts) tests/control/clients.py tests/control/web.sh

tests_control_fuzz_words_LDADD = $(FUZZ_LIBS)
tests_control_fuzz_words_DEPENDENCIES = $(noinst_LIBRARIES)
tests_control_test_commands_LDADD = $(DESK_LIBS)
tests_control_test_drain_LDADD = $(DESK_LIBS)
tests_control_test_fabric_LDADD = $(TEST_LDADD)
tests_control_test_health_LDADD = $(DESK_LIBS)
tests_control_test_names_LDADD = $(DESK_LIBS)
tests_control_test_report_LDADD = $(TEST_LDADD)
tests_control_test_state_LDADD = $(DESK_LIBS)
tests_control_test_tenants_LDADD = $(DESK_LIBS)
