libibsm_a_SOURCES += \
	config/api.c \
	config/config.c config/config.h \
	config/document.c config/document.h \
	config/keys.c \
	config/loader.c config/loader.h \
	config/options.c config/options.h \
	config/prefix_routes.c config/prefix_routes.h \
	config/sections.c \
	config/values.c config/values.h

dist_man_MANS += man/ibsmd.conf.5
