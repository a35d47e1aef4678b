libibsm_a_SOURCES += \
	sm/alarms.c sm/alarms.h \
	sm/audit.c sm/audit.h \
	sm/changes.c sm/changes.h \
	sm/damage.c sm/damage.h \
	sm/disabling.c sm/disabling.h \
	sm/doubting.c sm/doubting.h \
	sm/draining.c sm/draining.h \
	sm/job_routes.c sm/job_routes.h \
	sm/remembering.c \
	sm/replacing.c \
	sm/scheduling.c \
	sm/flaps.c sm/flaps.h \
	sm/image.c sm/image.h \
	sm/lifecycle.c sm/lifecycle.h \
	sm/lockout.c sm/lockout.h \
	sm/observers.c sm/observers.h \
	sm/partition_edits.c \
	sm/parts.h \
	sm/planner.c sm/planner.h \
	sm/port_alarms.c sm/port_alarms.h \
	sm/reconfigure.c sm/reconfigure.h \
	sm/reload.c sm/reload.h \
	sm/resolving.c sm/resolving.h \
	sm/retirement.c sm/retirement.h \
	sm/round.c sm/round.h \
	sm/sharing.c sm/sharing.h \
	sm/sm.c sm/sm.h \
	sm/snapshot.c sm/snapshot.h \
	sm/summary.c sm/summary.h \
	sm/takeover.c sm/takeover.h \
	sm/wiring.c sm/wiring.h
