# These run in a guest, by "./quickstart kernel". "make check" only compiles the probe.
check_PROGRAMS += tests/kernel/cm_probe
tests_kernel_cm_probe_LDADD =

EXTRA_DIST += \
	tests/kernel/lib.sh tests/kernel/log.sh tests/kernel/run.sh \
	tests/kernel/scenarios/continuity.sh tests/kernel/scenarios/opensm.sh \
	tests/kernel/scenarios/planted.sh tests/kernel/scenarios/repair.sh \
	tests/kernel/scenarios/replication.sh \
	tests/kernel/scenarios/sa.sh tests/kernel/scenarios/service.sh \
	tests/kernel/scenarios/tenants.sh
