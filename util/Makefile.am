libibsm_a_SOURCES += \
	util/base.c util/base.h \
	util/buffer.c util/buffer.h \
	util/bytes.h \
	util/clock.h \
	util/codec.c util/codec.h \
	util/doorbell.h \
	util/env.h \
	util/file.c util/file.h \
	util/hash.h \
	util/hostlist.c util/hostlist.h \
	util/json.c util/json.h \
	util/lines.c util/lines.h \
	util/log.c util/log.h \
	util/map.c util/map.h \
	util/parallel.c util/parallel.h \
	util/sets.h \
	util/text.c util/text.h \
	util/timer.c util/timer.h \
	util/vec.c util/vec.h
