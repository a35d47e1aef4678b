libibsmlab_a_SOURCES += \
	lab/command.c lab/command.h \
	lab/commands/arguments.c lab/commands/arguments.h \
	lab/commands/commands.h \
	lab/commands/faults.c \
	lab/commands/firmware.c \
	lab/commands/questions.c \
	lab/guest/guest.c lab/guest/guest.h \
	lab/guest/module/frame.h \
	lab/host.c lab/host.h \
	lab/judge.c lab/judge.h \
	lab/protocol.c lab/protocol.h \
	lab/server.c lab/server.h \
	lab/session.c lab/session.h \
	lab/sysfs.c lab/sysfs.h

bin_PROGRAMS += lab/ibsmlab
lab_ibsmlab_SOURCES = lab/main.c
EXTRA_lab_ibsmlab_DEPENDENCIES = lab/libibsmlab-hca.so

# The soft HCA is loaded into other people's programs, so it is never built with a sanitizer.
softhcadir = $(pkglibdir)
softhca_DATA = lab/libibsmlab-hca.so
softhca_code = $(srcdir)/lab/hca/devices.c $(srcdir)/lab/hca/paths.c $(srcdir)/lab/protocol.c

lab/libibsmlab-hca.so: $(softhca_code) lab/hca/hca.h lab/device/layout.h lab/protocol.h
	@$(MKDIR_P) lab
	$(AM_V_CCLD)$(CC) $(AM_CPPFLAGS) $(CPPFLAGS) $(AM_CFLAGS) $(CFLAGS) $(LDFLAGS) -fno-sanitize=all \
		-fPIC -fvisibility=hidden -shared -o $@ $(softhca_code) -ldl

CLEANFILES += lab/libibsmlab-hca.so
EXTRA_DIST += lab/hca/devices.c lab/hca/hca.h lab/hca/paths.c

dist_man_MANS += man/ibsmlab.1

# The kernel module is built only for the guest, by lab/guest/make-image.
EXTRA_DIST += \
	lab/guest/boot lab/guest/guest.service lab/guest/hosts.sh lab/guest/make-image \
	lab/guest/shell.sh lab/guest/start \
	lab/guest/module/Kbuild lab/guest/module/module.h \
	lab/guest/module/adapter.c lab/guest/module/cable.c lab/guest/module/completions.c \
	lab/guest/module/datagrams.c lab/guest/module/queue_pairs.c
