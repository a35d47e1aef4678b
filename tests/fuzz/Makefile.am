# A target links with $(FUZZ_LIBS) and depends on $(noinst_LIBRARIES); see fuzz.h.
noinst_LIBRARIES += tests/fuzz/libdriver.a
tests_fuzz_libdriver_a_SOURCES = tests/fuzz/driver.c tests/fuzz/fuzz.h
FUZZ_DRIVER = tests/fuzz/libdriver.a
FUZZ_LIBS = $(FUZZ_DRIVER) $(LDADD)

check_PROGRAMS += tests/fuzz/config
TESTS += tests/fuzz/config
tests_fuzz_config_LDADD = $(FUZZ_LIBS)
tests_fuzz_config_DEPENDENCIES = $(noinst_LIBRARIES)

check_PROGRAMS += tests/fuzz/import
TESTS += tests/fuzz/import
tests_fuzz_import_LDADD = $(FUZZ_LIBS)
tests_fuzz_import_DEPENDENCIES = $(noinst_LIBRARIES)

check_PROGRAMS += tests/fuzz/state
TESTS += tests/fuzz/state
tests_fuzz_state_LDADD = $(FUZZ_LIBS)
tests_fuzz_state_DEPENDENCIES = $(noinst_LIBRARIES)

check_PROGRAMS += tests/fuzz/topology
TESTS += tests/fuzz/topology
tests_fuzz_topology_LDADD = $(FUZZ_LIBS)
tests_fuzz_topology_DEPENDENCIES = $(noinst_LIBRARIES)
