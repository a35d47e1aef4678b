libibsm_a_SOURCES += \
	sm/alarms.c sm/alarms.h \
	sm/audit.c sm/audit.h \
	sm/changes.c sm/changes.h \
	sm/converge.c sm/converge.h \
	sm/damage.c sm/damage.h \
	sm/discover.c sm/discover.h \
	sm/draining.c sm/draining.h \
	sm/held_keys.c sm/held_keys.h \
	sm/identify.c sm/identify.h \
	sm/lane_setup.c sm/lane_setup.h \
	sm/lft.c sm/lft.h \
	sm/lids.c sm/lids.h \
	sm/links.c sm/links.h \
	sm/manager.h \
	sm/mastership.c sm/mastership.h \
	sm/mkey.c sm/mkey.h \
	sm/partition_edits.c \
	sm/peers.c sm/peers.h \
	sm/pkeys.c sm/pkeys.h \
	sm/planner.c sm/planner.h \
	sm/port_info.c sm/port_info.h \
	sm/ports.c sm/ports.h \
	sm/reach.c sm/reach.h \
	sm/reload.c sm/reload.h \
	sm/refusals.c sm/refusals.h \
	sm/sm.c sm/sm.h \
	sm/sm_info.c sm/sm_info.h \
	sm/snapshot.c sm/snapshot.h \
	sm/subnet.c sm/subnet.h \
	sm/summary.c sm/summary.h \
	sm/switches.c sm/switches.h \
	sm/traps.c sm/traps.h \
	sm/trouble.c sm/trouble.h
