libibsm_a_SOURCES += \
	sm/election/doubt.c sm/election/doubt.h \
	sm/election/election.c sm/election/election.h \
	sm/election/heartbeat.c sm/election/heartbeat.h \
	sm/election/peer.h \
	sm/election/peers.c sm/election/peers.h \
	sm/election/ranking.c sm/election/ranking.h \
	sm/election/sm_info.c sm/election/sm_info.h
