#include "ctl/plan.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>

#include "cli/report.h"
#include "cli/target.h"
#include "ctl/columns.h"
#include "ctl/plan_dump.h"
#include "ctl/plan_jobs.h"
#include "ctl/plan_progress.h"
#include "fabric/topology.h"
#include "routing/check/balance.h"
#include "routing/check/verify.h"
#include "routing/offline.h"
#include "util/clock.h"
#include "util/file.h"

enum {
	MAX_JOBS_FILE = 16 << 20,
};

static const char usage[] =
	"usage: ibsmctl [--json] plan TOPOLOGY_FILE [OPTION...]\n\n"
	"  -R, --routing ENGINE      " ENGINE_CHOICES "\n"
	"  -l, --lmc N               give each adapter port 2^N LIDs\n"
	"      --root SWITCH         a top switch of the tree; may be repeated\n"
	"      --allow-credit-loops  keep an engine's routes even if they can deadlock\n"
	"      --jobs FILE           then route these jobs: on each line, a name and hosts\n"
	"      --pattern PATTERN     what the jobs run: ring or all-to-all\n"
	"      --fail NODE[:PORT]    then repair the loss of a node or cable; may be repeated\n"
	"      --dump-fts FILE       write the last tables in the format of dump_fts\n"
	"      --node-name-map FILE  more names for --root, --fail and --jobs\n\n"
	"TOPOLOGY_FILE is the output of ibnetdiscover, or a shape such as fat3,radix=36.\n";

typedef VEC(const char *) word_vec;

struct session {
	const char *source, *dump_path, *names_path, *jobs_path;
	enum job_pattern pattern;
	word_vec roots, failures;
	unsigned lmc;
	bool help;

	struct offline net;
	uint32_t *port_by_lid;
	struct names names;
	job_vec jobs;
	VEC(struct target) targets; /* of the failures */
	struct report report;
	struct error error;
};

static bool take_option(struct session *session, int option, char **argv)
{
	uint64_t lmc;

	switch (option) {
	case 'R':
		return routing_engine_parse(optarg, &session->net.options.engine) ||
		       error_set(&session->error, "%s is not a routing engine; use " ENGINE_CHOICES,
				 optarg);
	case 'l':
		if (!text_parse_number(optarg, &lmc) || lmc > MAX_LMC)
			return error_set(&session->error, "%s is not an LMC; use 0 to %d", optarg,
					 MAX_LMC);
		session->lmc = lmc;
		return true;
	case 'r':
		vec_push(&session->roots, optarg);
		return true;
	case 'c':
		return session->net.options.allow_credit_loops = true;
	case 'f':
		vec_push(&session->failures, optarg);
		return true;
	case 'd':
		return (session->dump_path = optarg);
	case 'n':
		return (session->names_path = optarg);
	case 'j':
		return (session->jobs_path = optarg);
	case 'p':
		return job_pattern_parse(optarg, &session->pattern) ||
		       error_set(&session->error, "%s is not a pattern; use ring or all-to-all",
				 optarg);
	case 'h':
		return session->help = true;
	case ':':
		return error_set(&session->error, "%s needs a value", argv[optind - 1]);
	default:
		return error_set(&session->error, "plan has no option %s; see ibsmctl plan --help",
				 optopt ? text_label("-%c", optopt).text : argv[optind - 1]);
	}
}

static bool parse_arguments(struct session *session, int argc, char **argv)
{
	static const struct option options[] = {
		{ "routing", required_argument, NULL, 'R' },
		{ "lmc", required_argument, NULL, 'l' },
		{ "root", required_argument, NULL, 'r' },
		{ "allow-credit-loops", no_argument, NULL, 'c' },
		{ "fail", required_argument, NULL, 'f' },
		{ "dump-fts", required_argument, NULL, 'd' },
		{ "node-name-map", required_argument, NULL, 'n' },
		{ "jobs", required_argument, NULL, 'j' },
		{ "pattern", required_argument, NULL, 'p' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};

	for (int option; (option = getopt_long(argc, argv, ":R:l:h", options, NULL)) != -1;)
		if (!take_option(session, option, argv))
			return false;
	session->source = argv[optind];
	return session->help || optind == argc - 1 ||
	       error_set(&session->error, "plan takes one topology file; see ibsmctl plan --help");
}

static void index_lids(struct session *session)
{
	const struct fabric *fabric = &session->net.fabric;

	session->port_by_lid = xcalloc(MAX_UNICAST_LID + 1, sizeof(*session->port_by_lid));
	for (uint32_t lid = 0; lid <= MAX_UNICAST_LID; lid++)
		session->port_by_lid[lid] = NONE;
	for (uint32_t index = 0; index < fabric->ports.count; index++) {
		const struct port *port = &fabric->ports.at[index];

		if (!port->lid)
			continue;
		for (uint32_t i = 0; i < 1U << port->lmc; i++)
			session->port_by_lid[port->lid + i] = index;
	}
}

static bool find_targets(struct session *session)
{
	const struct fabric *fabric = &session->net.fabric;
	struct target_scope scope = { &session->names, fabric, session->port_by_lid };
	struct target target;

	vec_foreach(name, &session->roots) {
		if (!target_find(&scope, *name, &target, &session->error))
			return false;
		if (fabric->nodes.at[target.node].type != NODE_SWITCH)
			return error_set(&session->error,
					 "%s is not a switch, so it cannot be a root", *name);
		vec_push(&session->net.options.roots, fabric->nodes.at[target.node].guid);
	}
	vec_foreach(name, &session->failures) {
		if (!target_find(&scope, *name, &target, &session->error))
			return false;
		if (target.port != NONE && !fabric->ports.at[target.port].number)
			target.port = NONE;
		if (target.port != NONE && fabric->ports.at[target.port].peer == NONE)
			return error_set(&session->error, "%s has no cable",
					 fabric_port_name(fabric, target.port).text);
		vec_push(&session->targets, target);
	}
	return true;
}

static void report_size(struct session *session, uint32_t left_out)
{
	const struct fabric *fabric = &session->net.fabric;
	uint32_t switches = 0, hosts = 0, trunk_ends = 0;

	for (uint32_t port = 0; port < fabric->ports.count; port++) {
		trunk_ends += fabric_is_trunk(fabric, port);
		if (fabric_is_end_port(fabric, port) && fabric_is_attached(fabric, port))
			++*(fabric_on_switch(fabric, port) ? &switches : &hosts);
	}
	report_uint(&session->report, "switches", switches);
	report_uint(&session->report, "host_port_count", hosts);
	report_uint(&session->report, "trunks", trunk_ends / 2);
	report_uint(&session->report, "nodes_cut_off", left_out);
}

static struct balance measure_balance(const struct session *session)
{
	const struct offline *net = &session->net;
	struct balance balance;
	struct graph graph;

	graph_build(&graph, &net->fabric, tables_lid_count(&net->installed), 0);
	balance = balance_measure(&graph, &net->installed);
	graph_free(&graph);
	return balance;
}

static bool plan_and_report(struct session *session, uint32_t left_out)
{
	struct report *report = &session->report;
	struct offline *net = &session->net;
	usec_t start = clock_read(CLOCK_MONOTONIC), planning, verifying;
	struct verdict verdict;
	struct plan *plan;
	bool sound;

	progress_start(net->plan ? "Repairing the routes" : "Routing");
	if (!(plan = offline_plan(net, PLAN_REPAIR, &session->error)))
		return false;
	planning = clock_read(CLOCK_MONOTONIC) - start;
	progress_start("Verifying");
	sound = verify_tables(&net->fabric, &plan->tables, 0, &verdict);
	verifying = clock_read(CLOCK_MONOTONIC) - start - planning;

	report_size(session, left_out);
	report_text(report, "engine", routing_engine_name(plan->engine));
	report_text(report, "engine_reason", plan->reason.text);
	report_text(report, "routing_warning", plan->warning.text[0] ? plan->warning.text : NULL);
	report_bool(report, "verified", sound);
	report_uint(report, "unreachable", verdict.unreachable);
	report_uint(report, "forwarding_loops", verdict.forwarding_loops);
	report_bool(report, "credit_loop", verdict.credit_loop);
	report_duration(report, "planning", planning);
	report_duration(report, "verifying", verifying);
	if (net->plan) {
		report_uint(report, "routes_moved", plan->schedule.routes_moved);
		report_uint(report, "routes_paused", plan->schedule.routes_paused);
		report_uint(report, "stages", plan->schedule.stages.count);
	}
	report_uint(report, "lft_writes", plan_count_writes(plan));
	offline_install(net, plan);

	struct balance balance = measure_balance(session);

	report_share(report, "bandwidth", balance.bandwidth);
	report_uint(report, "most_trunk_hops", balance.most_hops);
	if (net->jobs.count)
		plan_jobs_report(net, report);
	return true;
}

static bool load_jobs(struct session *session)
{
	struct buffer text = { 0 };
	bool good = file_read_text(session->jobs_path, MAX_JOBS_FILE, &text, &session->error);

	buffer_puts(&text, "");
	good = good &&
	       plan_jobs_parse(text.data, session->jobs_path, session->pattern, &session->names,
			       &session->net.fabric, &session->jobs, &session->error);
	buffer_free(&text);
	return good;
}

static bool try_jobs(struct session *session)
{
	progress_start("Routing the jobs");
	if (!plan_jobs_route(&session->net, &session->jobs, &session->report, &session->error))
		return false;
	report_share(&session->report, "bandwidth_with_jobs", measure_balance(session).bandwidth);
	return true;
}

static bool try_failures(struct session *session)
{
	struct fabric *fabric = &session->net.fabric;
	struct report *report = &session->report;
	struct buffer lost = { 0 };

	vec_foreach(target, &session->targets) {
		buffer_puts(&lost, lost.length ? ", " : "");
		if (target->port == NONE) {
			buffer_puts(&lost, fabric_node_name(fabric, target->node).text);
			offline_remove_node(&session->net, target->node);
			continue;
		}
		buffer_printf(
			&lost, "%s to %s", fabric_port_name(fabric, target->port).text,
			fabric_port_name(fabric, fabric->ports.at[target->port].last_peer).text);
		fabric_unlink(fabric, target->port);
	}
	if (report->is_json)
		report_group(report, "after_failure", NULL);
	report_say(report, "%s", "");
	report_text(report, "failed", buffer_text(&lost));
	buffer_free(&lost);
	return plan_and_report(session, offline_keep_largest_piece(&session->net));
}

static bool run(struct session *session)
{
	struct offline *net = &session->net;
	uint32_t left_out;

	if (session->names_path &&
	    !names_load(&session->names, session->names_path, &session->error))
		return false;
	vec_foreach(warning, &session->names.warnings)
		fprintf(stderr, "ibsmctl: warning: %s\n", *warning);
	progress_start("Reading the topology");
	if (!topology_load(session->source, &net->fabric, &session->error))
		return false;
	left_out = offline_keep_largest_piece(net);
	if (!offline_assign_lids(net, session->lmc, &session->error))
		return error_prefix(&session->error, "%s: ", session->source);
	index_lids(session);
	if (!find_targets(session) || (session->jobs_path && !load_jobs(session)))
		return false;
	if (!plan_and_report(session, left_out) || (session->jobs.count && !try_jobs(session)) ||
	    (session->targets.count && !try_failures(session)))
		return false;
	progress_start("Writing the tables");
	return !session->dump_path ||
	       dump_tables(session->dump_path, &net->fabric, session->port_by_lid, &net->installed,
			   &session->error);
}

static void print_report(struct report *report)
{
	struct buffer aligned = { 0 };

	report_finish(report);
	if (!report->is_json)
		columns_align(buffer_text(&report->out), &aligned);
	fputs(buffer_text(report->is_json ? &report->out : &aligned), stdout);
	buffer_free(&aligned);
}

static void print_error(const struct error *error, bool json)
{
	char line[sizeof(error->text)];
	struct report report;

	text_sanitize(line, error->text, sizeof(line) - 1);
	fprintf(stderr, "ibsmctl: %s\n", line);
	if (!json)
		return;
	report_start(&report, true);
	report_text(&report, "error", line);
	report_text(&report, "code", error_code_name(error->code));
	print_report(&report);
	report_free(&report);
}

int plan_main(int argc, char **argv, bool json)
{
	struct session session = { 0 };
	int status = EXIT_SUCCESS;

	report_start(&session.report, json);
	if (!parse_arguments(&session, argc, argv))
		status = EXIT_USAGE;
	else if (!session.help && !run(&session))
		status = EXIT_FAILURE;
	progress_stop();
	if (status == EXIT_USAGE)
		error_classify(&session.error, ERROR_INVALID);
	if (status != EXIT_SUCCESS)
		print_error(&session.error, json);
	else if (session.help)
		fputs(usage, stdout);
	else
		print_report(&session.report);
	if (status == EXIT_SUCCESS && (fflush(stdout) || ferror(stdout))) {
		fprintf(stderr, "ibsmctl: cannot write the answer: %s\n", strerror(errno));
		status = EXIT_FAILURE;
	}
	report_free(&session.report);
	offline_free(&session.net);
	names_free(&session.names);
	free(session.port_by_lid);
	jobs_free(&session.jobs);
	vec_free(&session.roots);
	vec_free(&session.failures);
	vec_free(&session.targets);
	return status;
}
