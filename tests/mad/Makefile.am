mad_tests = \
	tests/mad/test_engine \
	tests/mad/test_hca

check_PROGRAMS += $(mad_tests)
TESTS += $(mad_tests)

tests_mad_test_engine_LDADD = $(TEST_LDADD)
tests_mad_test_hca_SOURCES = tests/mad/test_hca.c \
	tests/support/fake_umad.c tests/support/fake_umad.h
tests_mad_test_hca_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=scandir,--wrap=file_read
tests_mad_test_hca_LDADD = $(TEST_LDADD)
