libibsm_a_SOURCES += \
	ctl/plan.c ctl/plan.h \
	ctl/plan_dump.c ctl/plan_dump.h \
	ctl/plan_jobs.c ctl/plan_jobs.h \
	ctl/plan_progress.c ctl/plan_progress.h \
	routing/attempt.c routing/attempt.h \
	routing/blind_ports.c routing/blind_ports.h \
	routing/history.c routing/history.h \
	routing/multicast.c routing/multicast.h \
	routing/offline.c routing/offline.h \
	routing/plan.c routing/plan.h \
	routing/check/balance.c routing/check/balance.h \
	routing/check/collectives.c routing/check/collectives.h \
	routing/check/verify.c routing/check/verify.h \
	routing/engines/acyclic.c routing/engines/acyclic.h \
	routing/engines/down_paths.c routing/engines/down_paths.h \
	routing/engines/draft.c routing/engines/draft.h \
	routing/engines/engine.h \
	routing/engines/hierarchical.c routing/engines/hierarchical.h \
	routing/engines/overhaul.c routing/engines/overhaul.h \
	routing/engines/regroup.c routing/engines/regroup.h \
	routing/engines/relief.c routing/engines/relief.h \
	routing/engines/repair.c routing/engines/repair.h \
	routing/engines/steering.c routing/engines/steering.h \
	routing/model/column.c routing/model/column.h \
	routing/model/differences.c routing/model/differences.h \
	routing/model/graph.c routing/model/graph.h \
	routing/model/installed.c routing/model/installed.h \
	routing/model/levels.c routing/model/levels.h \
	routing/model/roots.c routing/model/roots.h \
	routing/model/survey.c routing/model/survey.h \
	routing/model/tables.c routing/model/tables.h \
	routing/model/turns.c routing/model/turns.h \
	routing/search/cdg.c routing/search/cdg.h \
	routing/search/detour.c routing/search/detour.h \
	routing/search/distance.c routing/search/distance.h \
	routing/search/escape_tree.c routing/search/escape_tree.h \
	routing/search/link_costs.c routing/search/link_costs.h \
	routing/search/load.c routing/search/load.h \
	routing/search/patch.c routing/search/patch.h \
	routing/search/ranking.c routing/search/ranking.h \
	routing/search/router.c routing/search/router.h \
	routing/search/share.c routing/search/share.h \
	routing/search/updown.c routing/search/updown.h \
	routing/update/obstacles.c routing/update/obstacles.h \
	routing/update/schedule.c routing/update/schedule.h \
	routing/update/stages.c routing/update/stages.h \
	routing/update/stepwise.c routing/update/stepwise.h \
	routing/update/transition.c routing/update/transition.h \
	routing/update/two_pass.c routing/update/two_pass.h \
	routing/update/update_order.c routing/update/update_order.h \
	routing/update/writes.h \
	util/parallel.c util/parallel.h

EXTRA_DIST += docs/jobs.md docs/routing.md
