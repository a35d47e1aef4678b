EXTRA_PROGRAMS += tests/bench/ceiling tests/bench/meter.so tests/bench/sa_gap
tests_bench_meter_so_SOURCES = tests/bench/meter.c
tests_bench_meter_so_CFLAGS = $(AM_CFLAGS) -fPIC
tests_bench_meter_so_LDFLAGS = $(AM_LDFLAGS) -shared
tests_bench_meter_so_LDADD = $(DEPS_LIBS) -ldl

EXTRA_DIST += tests/bench/measure.sh tests/bench/run.sh
CLEANFILES += $(EXTRA_PROGRAMS) bench.md

bench-programs: all $(EXTRA_PROGRAMS) $(system_helpers)

# See docs/performance.md for ROWS, SELENE and the other variables.
bench: bench-programs
	@srcdir=$(srcdir) $(srcdir)/tests/bench/run.sh $(ROWS)

# Puts the latest results into the manual.
bench-page:
	test -s bench.md
	sed -i -e '/^## Results/,/^## /{/^## /!d;}' -e '/^## Results/{G;r bench.md' -e 'a\\' -e '}' \
		$(srcdir)/docs/performance.md

.PHONY: bench bench-page bench-programs
