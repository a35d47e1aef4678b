sm_state_tests = tests/sm/state/fuzz_documents

check_PROGRAMS += $(sm_state_tests)
TESTS += $(sm_state_tests)

tests_sm_state_fuzz_documents_LDADD = $(FUZZ_LIBS)
tests_sm_state_fuzz_documents_DEPENDENCIES = $(noinst_LIBRARIES)
