libibsm_a_SOURCES += \
	sm/control/call.c sm/control/call.h \
	sm/control/census.c sm/control/census.h \
	sm/control/console.c sm/control/console.h \
	sm/control/control.c sm/control/control.h \
	sm/control/events.c sm/control/events.h \
	sm/control/gate.c sm/control/gate.h \
	sm/control/http.c sm/control/http.h \
	sm/control/http_host.c sm/control/http_host.h \
	sm/control/relay.c sm/control/relay.h \
	sm/control/server.c sm/control/server.h \
	sm/control/stand_in.c sm/control/stand_in.h \
	sm/control/view_copy.c sm/control/view_copy.h \
	sm/control/web.c sm/control/web.h \
	sm/control/api/answers.c sm/control/api/answers.h \
	sm/control/api/api.c sm/control/api/api.h \
	sm/control/api/listings.c \
	sm/control/api/order.c sm/control/api/order.h \
	sm/control/commands/commands.h \
	sm/control/commands/common.c \
	sm/control/commands/drain.c \
	sm/control/commands/health.c \
	sm/control/commands/history.c \
	sm/control/commands/job_edits.c \
	sm/control/commands/jobs.c \
	sm/control/commands/manage.c \
	sm/control/commands/mending.c \
	sm/control/commands/metrics.c \
	sm/control/commands/multicast.c \
	sm/control/commands/nodes.c \
	sm/control/commands/partition_edits.c \
	sm/control/commands/partitions.c \
	sm/control/commands/path.c \
	sm/control/commands/ports.c \
	sm/control/commands/qos.c \
	sm/control/commands/reload.c \
	sm/control/commands/resolve.c \
	sm/control/commands/status.c \
	sm/control/commands/topology.c \
	sm/control/commands/verify.c

# The status page is one document, with its style and script inside, compiled in as a string.
page_scripts = text.js layout.js map.js search.js page.js
page_sources = sm/control/page/page.html sm/control/page/page.css \
	sm/control/page/text.js sm/control/page/layout.js sm/control/page/map.js \
	sm/control/page/search.js sm/control/page/page.js
nodist_libibsm_a_SOURCES = sm/control/status_page.c
EXTRA_DIST += $(page_sources)
CLEANFILES += sm/control/status_page.c

sm/control/status_page.c: $(page_sources)
	$(AM_V_GEN)$(MKDIR_P) sm/control && { echo 'const char status_page[] ='; \
		sed -e '/<style>/r $(srcdir)/sm/control/page/page.css' \
		    $(page_scripts:%=-e '/<script>/r $(srcdir)/sm/control/page/%') \
		    $(srcdir)/sm/control/page/page.html | sed 's/[\\"?]/\\&/g; s/.*/"&\\n"/'; \
		echo ';'; } >$@.tmp && mv $@.tmp $@
