sm_state_tests = tests/sm/state/fuzz_documents tests/sm/state/test_ledger

check_PROGRAMS += $(sm_state_tests)
TESTS += $(sm_state_tests)

tests_sm_state_fuzz_documents_LDADD = $(FUZZ_LIBS)
tests_sm_state_fuzz_documents_DEPENDENCIES = $(noinst_LIBRARIES)
tests_sm_state_test_ledger_LDADD = $(TEST_LDADD)
