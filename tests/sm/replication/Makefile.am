sm_replication_tests = \
	tests/sm/replication/fuzz_messages \
	tests/sm/replication/test_bequest \
	tests/sm/replication/test_many_tenants \
	tests/sm/replication/test_standby \
	tests/sm/replication/test_wire

check_PROGRAMS += $(sm_replication_tests)
TESTS += $(sm_replication_tests)

tests_sm_replication_fuzz_messages_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=link_take
tests_sm_replication_fuzz_messages_LDADD = $(SA_FIXTURE) $(FUZZ_LIBS)
tests_sm_replication_fuzz_messages_DEPENDENCIES = $(noinst_LIBRARIES) $(SA_FIXTURE)
tests_sm_replication_test_bequest_LDADD = $(SA_FIXTURE) $(TEST_LDADD)
tests_sm_replication_test_many_tenants_LDADD = $(CONTROL_FIXTURE) $(TEST_LDADD)
tests_sm_replication_test_standby_LDADD = $(CONTROL_FIXTURE) $(TEST_LDADD)
tests_sm_replication_test_wire_LDADD = $(TESTBED) $(TEST_LDADD)
