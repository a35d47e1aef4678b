libibsm_a_SOURCES += mad/engine.c mad/engine.h mad/retry.c mad/retry.h mad/transport.h mad/wire.h
