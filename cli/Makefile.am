libibsm_a_SOURCES += \
	cli/job_hosts.c cli/job_hosts.h \
	cli/names.c cli/names.h \
	cli/protocol.h \
	cli/report.c cli/report.h \
	cli/syntax.c cli/syntax.h \
	cli/target.c cli/target.h
