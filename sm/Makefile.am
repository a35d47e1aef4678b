libibsm_a_SOURCES += \
	sm/alarms.c sm/alarms.h \
	sm/audit.c sm/audit.h \
	sm/changes.c sm/changes.h \
	sm/round.c sm/round.h \
	sm/damage.c sm/damage.h \
	sm/draining.c sm/draining.h \
	sm/manager.h \
	sm/partition_edits.c \
	sm/planner.c sm/planner.h \
	sm/reload.c sm/reload.h \
	sm/sm.c sm/sm.h \
	sm/snapshot.c sm/snapshot.h \
	sm/summary.c sm/summary.h
