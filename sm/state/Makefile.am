libibsm_a_SOURCES += \
	sm/state/additions.c sm/state/additions.h \
	sm/state/assemble.c sm/state/assemble.h \
	sm/state/chronicle.c sm/state/chronicle.h \
	sm/state/clashes.c sm/state/clashes.h \
	sm/state/contents.c sm/state/contents.h \
	sm/state/disabled.c sm/state/disabled.h \
	sm/state/document.h \
	sm/state/documents.c sm/state/documents.h \
	sm/state/doubts.c sm/state/doubts.h \
	sm/state/drains.c sm/state/drains.h \
	sm/state/edit.c sm/state/edit.h \
	sm/state/error_log.c sm/state/error_log.h \
	sm/state/frame.c sm/state/frame.h \
	sm/state/holds.c sm/state/holds.h \
	sm/state/isolation.c sm/state/isolation.h \
	sm/state/job_book.c sm/state/job_book.h \
	sm/state/keyring.c sm/state/keyring.h \
	sm/state/leases.c sm/state/leases.h \
	sm/state/ledger.c sm/state/ledger.h \
	sm/state/ledger_edit.c \
	sm/state/merge.c sm/state/merge.h \
	sm/state/neighbours.c sm/state/neighbours.h \
	sm/state/roster.c sm/state/roster.h \
	sm/state/secrets.c sm/state/secrets.h \
	sm/state/state.c sm/state/state.h
