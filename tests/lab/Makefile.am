check_PROGRAMS += tests/lab/agent_test tests/lab/judge_test tests/lab/umad_check
TESTS += tests/lab/agent_test tests/lab/judge_test tests/lab/opensm.sh tests/lab/soft_hca.sh
EXTRA_DIST += tests/lab/opensm.sh tests/lab/soft_hca.sh

tests_lab_agent_test_SOURCES = tests/lab/agent_test.c tests/lab/ring.c tests/lab/ring.h
tests_lab_agent_test_LDADD = $(TEST_LDADD)
tests_lab_judge_test_SOURCES = tests/lab/judge_test.c tests/lab/ring.c tests/lab/ring.h
tests_lab_judge_test_LDADD = $(TEST_LDADD)
tests_lab_umad_check_LDADD = $(TEST_LDADD)

check_PROGRAMS += tests/lab/driver_test
TESTS += tests/lab/driver_test
tests_lab_driver_test_SOURCES = tests/lab/driver_test.c tests/lab/ring.c tests/lab/ring.h
tests_lab_driver_test_LDADD = $(TEST_LDADD)
