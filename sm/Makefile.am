libibsm_a_SOURCES += \
	sm/alarms.c sm/alarms.h \
	sm/audit.c sm/audit.h \
	sm/changes.c sm/changes.h \
	sm/damage.c sm/damage.h \
	sm/draining.c sm/draining.h \
	sm/flaps.c sm/flaps.h \
	sm/lifecycle.c sm/lifecycle.h \
	sm/observers.c sm/observers.h \
	sm/partition_edits.c \
	sm/parts.h \
	sm/planner.c sm/planner.h \
	sm/port_alarms.c sm/port_alarms.h \
	sm/reconfigure.c sm/reconfigure.h \
	sm/reload.c sm/reload.h \
	sm/round.c sm/round.h \
	sm/sm.c sm/sm.h \
	sm/snapshot.c sm/snapshot.h \
	sm/summary.c sm/summary.h \
	sm/wiring.c sm/wiring.h
