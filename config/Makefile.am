libibsm_a_SOURCES += \
	config/config.c config/config.h \
	config/document.c config/document.h \
	config/keys.c \
	config/loader.c config/loader.h \
	config/options.c config/options.h \
	config/sections.c \
	config/values.c config/values.h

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
