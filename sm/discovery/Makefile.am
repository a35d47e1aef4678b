libibsm_a_SOURCES += \
	sm/discovery/identify.c sm/discovery/identify.h \
	sm/discovery/links.c sm/discovery/links.h \
	sm/discovery/port_faults.c sm/discovery/port_faults.h \
	sm/discovery/port_reader.c sm/discovery/port_reader.h \
	sm/discovery/switches.c sm/discovery/switches.h \
	sm/discovery/traps.c sm/discovery/traps.h
