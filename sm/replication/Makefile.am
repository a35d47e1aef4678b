libibsm_a_SOURCES += \
	sm/replication/attendance.c sm/replication/attendance.h \
	sm/replication/exchange.c sm/replication/exchange.h \
	sm/replication/feed.c sm/replication/feed.h \
	sm/replication/framing.c sm/replication/framing.h \
	sm/replication/link.c sm/replication/link.h \
	sm/replication/mark.c sm/replication/mark.h \
	sm/replication/messages.h \
	sm/replication/packet.c sm/replication/packet.h \
	sm/replication/records.h \
	sm/replication/replica.c sm/replication/replica.h \
	sm/replication/replication.c sm/replication/replication.h \
	sm/replication/step.h
