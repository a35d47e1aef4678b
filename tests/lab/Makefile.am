lab_tests = \
	tests/lab/test_agent \
	tests/lab/test_driver \
	tests/lab/test_judge
lab_scripts = \
	tests/lab/test_opensm.sh \
	tests/lab/test_soft_hca.sh

check_PROGRAMS += $(lab_tests)
TESTS += $(lab_tests) $(lab_scripts)
EXTRA_DIST += $(lab_scripts)

tests_lab_test_agent_LDADD = $(LAB_FIXTURE) $(TEST_LDADD)
tests_lab_test_driver_LDADD = $(LAB_FIXTURE) $(TEST_LDADD)
tests_lab_test_judge_LDADD = $(LAB_FIXTURE) $(TEST_LDADD)

check_PROGRAMS += tests/lab/umad_check
tests_lab_umad_check_LDADD = $(TEST_LDADD)
