# One non-recursive build. Each folder adds to these lists in a fragment of its own.
# docs/internals/architecture.md says which folders may use which.

AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir) $(DEPS_CFLAGS) -DSYSCONFDIR='"$(sysconfdir)"' \
	-DLOCALSTATEDIR='"$(localstatedir)"' -DRUNSTATEDIR='"$(runstatedir)"' \
	-DPKGLIBDIR='"$(pkglibdir)"'
AM_CFLAGS = -std=gnu11 -pthread -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	-Wformat=2 -Wvla
AM_LDFLAGS = -Wl,--as-needed

noinst_LIBRARIES = libibsm.a libibsmlab.a
libibsm_a_SOURCES =
libibsmlab_a_SOURCES =
LDADD = libibsmlab.a libibsm.a $(DEPS_LIBS) -lm
TEST_LDADD = $(LDADD) $(CMOCKA_LIBS)

bin_PROGRAMS =
sbin_PROGRAMS =
check_LIBRARIES =
check_PROGRAMS =
EXTRA_PROGRAMS =
dist_man_MANS =
TESTS =
CLEANFILES =
EXTRA_DIST = LICENSE NEWS.md README.md docs

include util/Makefile.am
include mad/Makefile.am
include mad/umad/Makefile.am
include fabric/Makefile.am
include routing/Makefile.am
include qos/Makefile.am
include config/Makefile.am
include cli/Makefile.am
include sm/state/Makefile.am
include sm/subnet/Makefile.am
include sm/discovery/Makefile.am
include sm/replication/Makefile.am
include sm/election/Makefile.am
include sm/program/Makefile.am
include sm/multicast/Makefile.am
include sm/Makefile.am
include sm/sa/Makefile.am
include sm/health/Makefile.am
include sm/control/Makefile.am
include sm/daemon/Makefile.am
include lab/device/Makefile.am
include lab/Makefile.am
include ctl/Makefile.am
include etc/Makefile.am
include tests/support/Makefile.am
include tests/util/Makefile.am
include tests/mad/Makefile.am
include tests/fabric/Makefile.am
include tests/routing/Makefile.am
include tests/qos/Makefile.am
include tests/config/Makefile.am
include tests/cli/Makefile.am
include tests/lab/Makefile.am
include tests/sm/Makefile.am
include tests/sm/state/Makefile.am
include tests/sm/replication/Makefile.am
include tests/sm/sa/Makefile.am
include tests/sm/control/Makefile.am
include tests/sm/daemon/Makefile.am
include tests/ctl/Makefile.am
include tests/ci/Makefile.am
include tests/system/Makefile.am
include tests/kernel/Makefile.am
include tests/bench/Makefile.am
