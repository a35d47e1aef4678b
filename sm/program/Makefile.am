libibsm_a_SOURCES += \
	sm/program/attribute.h \
	sm/program/attributes.c sm/program/attributes.h \
	sm/program/guid_info.c sm/program/guid_info.h \
	sm/program/held_keys.c sm/program/held_keys.h \
	sm/program/isolation.c sm/program/isolation.h \
	sm/program/lft.c sm/program/lft.h \
	sm/program/lids.c sm/program/lids.h \
	sm/program/link_speed.c \
	sm/program/pkeys.c sm/program/pkeys.h \
	sm/program/port_info.c sm/program/port_info.h \
	sm/program/ports.c sm/program/ports.h \
	sm/program/program.c sm/program/program.h \
	sm/program/vl_plans.c sm/program/vl_plans.h \
	sm/program/vl_tables.c
