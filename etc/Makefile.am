systemdsystemunit_DATA = etc/ibsmd.service etc/ibsmd@.service
sysusers_DATA = etc/sysusers/ibsmd.conf
dist_udevrules_DATA = etc/70-ibsmd.rules

EXTRA_DIST += etc/common.service.in etc/ibsmd.service.in etc/ibsmd@.service.in $(sysusers_DATA)
CLEANFILES += $(systemdsystemunit_DATA)

etc/%.service: etc/%.service.in etc/common.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) etc && sed -e 's|@sbindir[@]|$(sbindir)|' \
		-e 's|@bindir[@]|$(bindir)|' \
		-e 's|@sysconfdir[@]|$(sysconfdir)|' \
		-e '/^@common[@]$$/{r $(srcdir)/etc/common.service.in' -e 'd;}' $< >$@

examplesdir = $(docdir)/examples
dist_examples_DATA = etc/ibsmd.conf etc/ai-cluster.conf etc/multi-tenant.conf \
	etc/alerts.yml etc/grafana-dashboard.json etc/routers.topo

slurmdir = $(pkgdatadir)/slurm
dist_slurm_SCRIPTS = etc/slurm/prolog etc/slurm/epilog

# The live configuration is the operator's: it is neither overwritten nor, once edited, removed.
live_conf = $(DESTDIR)$(sysconfdir)/ibsmd/ibsmd.conf

install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(sysconfdir)/ibsmd'
	test -e '$(live_conf)' || test -L '$(live_conf)' || \
		$(INSTALL_DATA) $(srcdir)/etc/ibsmd.conf '$(live_conf)'

uninstall-local:
	if cmp -s $(srcdir)/etc/ibsmd.conf '$(live_conf)'; then rm -f '$(live_conf)'; fi
