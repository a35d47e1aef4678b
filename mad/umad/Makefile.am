libibsm_a_SOURCES += \
	mad/umad/hca.c mad/umad/hca.h \
	mad/umad/inbox.c mad/umad/inbox.h \
	mad/umad/ports.c mad/umad/ports.h
