libibsm_a_SOURCES += \
	sm/config/config.c sm/config/config.h \
	sm/config/document.c sm/config/document.h \
	sm/config/keys.c \
	sm/config/loader.c sm/config/loader.h \
	sm/config/options.c sm/config/options.h \
	sm/config/sections.c \
	sm/config/values.c sm/config/values.h

# ibsmctl import-opensm
libibsm_a_SOURCES += \
	ctl/import.c ctl/import.h \
	ctl/import/advice.c \
	ctl/import/defaults.c \
	ctl/import/guids.c \
	ctl/import/importer.c ctl/import/importer.h \
	ctl/import/partitions.c \
	ctl/import/policy.c ctl/import/policy.h ctl/import/policy_read.c \
	ctl/import/settings.c \
	ctl/import/tables.c

dist_man_MANS += man/ibsmd.conf.5
