libibsm_a_SOURCES += \
	fabric/capture.c fabric/capture.h \
	fabric/fabric.c fabric/fabric.h \
	fabric/place.c fabric/place.h \
	fabric/rate.c fabric/rate.h \
	fabric/topology.c fabric/topology.h fabric/topology_build.c fabric/topology_generate.c \
	fabric/topology_parse.c fabric/topology_reader.h
