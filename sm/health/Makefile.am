libibsm_a_SOURCES += \
	sm/health/absences.c sm/health/absences.h \
	sm/health/cabling.c sm/health/cabling.h \
	sm/health/counters.c sm/health/counters.h \
	sm/health/findings.c sm/health/findings.h \
	sm/health/health.c sm/health/health.h \
	sm/health/memory.c sm/health/memory.h \
	sm/health/quarantine.c sm/health/quarantine.h
