libibsm_a_SOURCES += \
	sm/discovery/descriptions.c sm/discovery/descriptions.h \
	sm/discovery/discovery.c sm/discovery/discovery.h \
	sm/discovery/fdr10.c sm/discovery/fdr10.h \
	sm/discovery/gets.c sm/discovery/gets.h \
	sm/discovery/identify.c sm/discovery/identify.h \
	sm/discovery/links.c sm/discovery/links.h \
	sm/discovery/observe.c sm/discovery/observe.h \
	sm/discovery/port_faults.c sm/discovery/port_faults.h \
	sm/discovery/port_reader.c sm/discovery/port_reader.h \
	sm/discovery/probes.c sm/discovery/probes.h \
	sm/discovery/recall.c sm/discovery/recall.h \
	sm/discovery/suspects.c sm/discovery/suspects.h \
	sm/discovery/switch_settings.c sm/discovery/switch_settings.h \
	sm/discovery/switches.c sm/discovery/switches.h \
	sm/discovery/traps.c sm/discovery/traps.h
