libibsm_a_SOURCES += \
	sm/sa/access.c sm/sa/access.h \
	sm/sa/aliases.c sm/sa/aliases.h \
	sm/sa/backlog.c sm/sa/backlog.h \
	sm/sa/bequest.c sm/sa/bequest.h \
	sm/sa/bottleneck.c sm/sa/bottleneck.h \
	sm/sa/dispatch.c sm/sa/dispatch.h \
	sm/sa/groups.c sm/sa/groups.h \
	sm/sa/inform_record.c sm/sa/inform_record.h \
	sm/sa/inventory.c sm/sa/inventory.h \
	sm/sa/joins.c sm/sa/joins.h \
	sm/sa/layout.c sm/sa/layout.h \
	sm/sa/lookup.c \
	sm/sa/member_record.c sm/sa/member_record.h \
	sm/sa/path.c sm/sa/path.h \
	sm/sa/path_record.c sm/sa/path_record.h \
	sm/sa/query.c sm/sa/query.h \
	sm/sa/readback.c sm/sa/readback.h \
	sm/sa/records.c \
	sm/sa/registry.c sm/sa/registry.h \
	sm/sa/reports.c sm/sa/reports.h \
	sm/sa/routers.c sm/sa/routers.h \
	sm/sa/sa.c sm/sa/sa.h \
	sm/sa/constraint.c sm/sa/constraint.h \
	sm/sa/services.c sm/sa/services.h \
	sm/sa/state.h
