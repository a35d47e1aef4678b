# What tests share. A test names its fixture in its LDADD, before $(TEST_LDADD).

check_LIBRARIES += tests/support/libtestbed.a
tests_support_libtestbed_a_SOURCES = \
	tests/support/testbed.c tests/support/testbed.h
TESTBED = tests/support/libtestbed.a

check_LIBRARIES += tests/support/libcontrol.a
tests_support_libcontrol_a_SOURCES = \
	tests/support/control_fixture.c tests/support/control_fixture.h
CONTROL_FIXTURE = tests/support/libcontrol.a $(TESTBED)

check_LIBRARIES += tests/support/libsa.a
tests_support_libsa_a_SOURCES = \
	tests/support/sa_fixture.c tests/support/sa_fixture.h \
	tests/support/sa_requests.c tests/support/sa_requests.h
SA_FIXTURE = tests/support/libsa.a $(TESTBED)

check_LIBRARIES += tests/support/liblab.a
tests_support_liblab_a_SOURCES = \
	tests/support/lab_fixture.c tests/support/lab_fixture.h
LAB_FIXTURE = tests/support/liblab.a

# A fuzz target links with $(FUZZ_LIBS) and depends on $(noinst_LIBRARIES); see fuzz.h.
noinst_LIBRARIES += tests/support/libfuzz.a
tests_support_libfuzz_a_SOURCES = tests/support/fuzz_driver.c tests/support/fuzz.h
FUZZ_DRIVER = tests/support/libfuzz.a
FUZZ_LIBS = $(FUZZ_DRIVER) $(LDADD)

EXTRA_DIST += \
	tests/support/config_fixture.h \
	tests/support/scratch.h \
	tests/support/text_checks.h \
	tests/support/unit.h \
	tests/support/web.sh
