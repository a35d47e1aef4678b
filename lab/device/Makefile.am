libibsmlab_a_SOURCES += \
	lab/device/agent.c \
	lab/device/client.c lab/device/client.h \
	lab/device/counters.c \
	lab/device/credit.c \
	lab/device/delivery.h \
	lab/device/device.h \
	lab/device/driver.c lab/device/driver.h \
	lab/device/faults.c lab/device/faults.h \
	lab/device/flaws.c lab/device/flaws.h \
	lab/device/flood.c \
	lab/device/forwarding.c \
	lab/device/kernel.c lab/device/kernel.h \
	lab/device/lab.c lab/device/lab.h \
	lab/device/layout.h \
	lab/device/port_info.c \
	lab/device/tables.c \
	lab/device/traps.c \
	lab/device/wire.c lab/device/wire.h
