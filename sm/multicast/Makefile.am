libibsm_a_SOURCES += \
	sm/multicast/inherited.c sm/multicast/inherited.h \
	sm/multicast/mft.c sm/multicast/mft.h \
	sm/multicast/mft_io.c sm/multicast/mft_io.h \
	sm/multicast/mlids.h \
	sm/multicast/trees.c sm/multicast/trees.h
