libibsm_a_SOURCES += \
	sm/daemon/check.c sm/daemon/check.h \
	sm/daemon/daemon.c sm/daemon/daemon.h \
	sm/daemon/jobs.c sm/daemon/jobs.h \
	sm/daemon/loop.c sm/daemon/loop.h \
	sm/daemon/notify.c sm/daemon/notify.h \
	sm/daemon/options.c sm/daemon/options.h \
	sm/daemon/outcome.c sm/daemon/outcome.h

dist_man_MANS += man/ibsmd.8

sbin_PROGRAMS += sm/daemon/ibsmd
sm_daemon_ibsmd_SOURCES = sm/daemon/main.c
