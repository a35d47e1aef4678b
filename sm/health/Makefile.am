libibsm_a_SOURCES += \
	sm/health/cabling.c sm/health/cabling.h \
	sm/health/counters.c sm/health/counters.h \
	sm/health/findings.c sm/health/findings.h \
	sm/health/health.c sm/health/health.h
