libibsm_a_SOURCES += \
	sm/subnet/directed.c sm/subnet/directed.h \
	sm/subnet/mkeys.c sm/subnet/mkeys.h \
	sm/subnet/refusals.c sm/subnet/refusals.h \
	sm/subnet/subnet.c sm/subnet/subnet.h
