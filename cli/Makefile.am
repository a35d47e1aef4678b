libibsm_a_SOURCES += \
	cli/names.c cli/names.h \
	cli/protocol.h \
	cli/report.c cli/report.h \
	cli/syntax.c cli/syntax.h \
	cli/target.c cli/target.h
