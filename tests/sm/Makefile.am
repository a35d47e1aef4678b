check_LIBRARIES = tests/sm/libtestbed.a
tests_sm_libtestbed_a_SOURCES = tests/sm/testbed.c tests/sm/testbed.h

check_PROGRAMS += tests/sm/scenario tests/sm/random_faults
tests_sm_scenario_SOURCES = tests/sm/expect.c tests/sm/scenario.c tests/sm/scenario.h
tests_sm_scenario_LDADD = tests/sm/libtestbed.a $(LDADD)
tests_sm_random_faults_SOURCES = \
	tests/sm/random/aftermath.c tests/sm/random/aftermath.h \
	tests/sm/random/excuses.c tests/sm/random/excuses.h \
	tests/sm/random/hardware.c \
	tests/sm/random/main.c \
	tests/sm/random/members.c tests/sm/random/members.h \
	tests/sm/random/operators.c \
	tests/sm/random/orders.c tests/sm/random/orders.h \
	tests/sm/random/run.c tests/sm/random/run.h
tests_sm_random_faults_LDADD = tests/sm/libtestbed.a $(LDADD)

TESTS += tests/sm/harness.sh tests/sm/scenarios.sh tests/sm/random_faults
EXTRA_DIST += tests/sm/README.md tests/sm/harness.sh tests/sm/scenarios tests/sm/scenarios.sh
