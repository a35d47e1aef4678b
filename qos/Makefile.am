libibsm_a_SOURCES += \
	qos/advice.c qos/advice.h \
	qos/arbitration.c qos/arbitration.h \
	qos/classify.c qos/classify.h \
	qos/partitions.c qos/partitions.h \
	qos/plain.c qos/plain.h \
	qos/policy.c qos/policy.h \
	qos/raw.c qos/raw.h \
	qos/selector.c qos/selector.h \
	qos/standing.c \
	qos/vls.c qos/vls.h
