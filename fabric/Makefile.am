libibsm_a_SOURCES += \
	fabric/capture.c fabric/capture.h \
	fabric/export.c fabric/export.h \
	fabric/export_slurm.c \
	fabric/fabric.c fabric/fabric.h \
	fabric/host_groups.c fabric/host_groups.h \
	fabric/hosts.c fabric/hosts.h \
	fabric/jobs.c fabric/jobs.h \
	fabric/link_ends.h \
	fabric/place.c fabric/place.h \
	fabric/rate.c fabric/rate.h \
	fabric/topology.c fabric/topology.h \
	fabric/topology_build.c \
	fabric/topology_generate.c \
	fabric/topology_parse.c \
	fabric/topology_reader.h
