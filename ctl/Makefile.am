libibsm_a_SOURCES += \
	ctl/columns.c ctl/columns.h \
	ctl/import.c ctl/import.h \
	ctl/import/advice.c \
	ctl/import/defaults.c \
	ctl/import/guids.c \
	ctl/import/importer.c ctl/import/importer.h \
	ctl/import/partitions.c \
	ctl/import/policy.c ctl/import/policy.h \
	ctl/import/policy_read.c \
	ctl/import/prefix_routes.c \
	ctl/import/settings.c \
	ctl/import/tables.c \
	ctl/dump.c ctl/dump.h \
	ctl/plan.c ctl/plan.h \
	ctl/plan_dump.c ctl/plan_dump.h \
	ctl/plan_jobs.c ctl/plan_jobs.h \
	ctl/plan_progress.c ctl/plan_progress.h \
	ctl/remote.c ctl/remote.h

bin_PROGRAMS += ctl/ibsmctl
ctl_ibsmctl_SOURCES = ctl/main.c

completiondir = $(datadir)/bash-completion/completions
completion_DATA = ctl/completion/ibsmctl
CLEANFILES += $(completion_DATA)
EXTRA_DIST += ctl/ibsmctl.bash
dist_man_MANS += man/ibsmctl.8

ctl/completion/ibsmctl: ctl/ibsmctl.bash
	$(AM_V_GEN)$(MKDIR_P) $(@D) && cp $(srcdir)/ctl/ibsmctl.bash $@
