libibsm_a_SOURCES += \
	sm/subnet/agenda.c sm/subnet/agenda.h \
	sm/subnet/assigned.h \
	sm/subnet/core.h \
	sm/subnet/directed.c sm/subnet/directed.h \
	sm/subnet/journal.c sm/subnet/journal.h \
	sm/subnet/mkeys.c sm/subnet/mkeys.h \
	sm/subnet/refusals.c sm/subnet/refusals.h \
	sm/subnet/reminders.c sm/subnet/reminders.h \
	sm/subnet/role.c sm/subnet/role.h \
	sm/subnet/sender.c sm/subnet/sender.h \
	sm/subnet/stats.h \
	sm/subnet/subnet.c sm/subnet/subnet.h \
	sm/subnet/view.h
