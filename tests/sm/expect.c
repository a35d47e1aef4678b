/* "expect QUANTITY [OPERATOR VALUE]". A quantity is measured as text, and compared as it reads. */
#include "tests/sm/scenario.h"

#include <stdio.h>
#include <strings.h>

#include "lab/command.h"

static bool say(struct buffer *value, uint64_t number)
{
	buffer_printf(value, "%" PRIu64, number);
	return true;
}

static bool take_number(struct scenario *scenario, uint64_t *number)
{
	char *word;

	return scenario_word(scenario, &word) &&
	       (text_parse_number(word, number) ||
		error_set(&scenario->error, "%s is not a number", word));
}

bool scenario_mark(struct scenario *scenario)
{
	struct lab *lab = scenario->bed->lab;
	const struct fabric *fabric = &lab->fabric;
	uint8_t *route;

	lab->stats = (struct lab_stats){ 0 };
	scenario->marked_at = lab->now;
	vec_foreach(each, &scenario->bed->managers)
		buffer_free(&(*each)->host->log);
	scenario->lids = xreallocarray(scenario->lids, fabric->ports.count, sizeof(uint16_t));
	scenario->top = 0;
	for (uint32_t port = 0; port < fabric->ports.count; port++) {
		lab->ports[port].reregistrations = 0;
		scenario->lids[port] = lab->ports[port].set.lid;
		scenario->top = MAX(scenario->top, scenario->lids[port]);
	}
	route = scenario->routes =
		xreallocarray(scenario->routes, fabric->switches.count, scenario->top);
	vec_foreach(node, &fabric->switches)
		for (unsigned lid = 1; lid <= scenario->top; lid++)
			*route++ = lab_route(lab, *node, lid);
	return true;
}

static bool lids_changed(struct scenario *scenario, struct buffer *value)
{
	const struct lab *lab = scenario->bed->lab;
	unsigned count = 0;

	for (uint32_t port = 0; port < lab->fabric.ports.count; port++)
		count += scenario->lids[port] && lab->ports[port].set.lid &&
			 scenario->lids[port] != lab->ports[port].set.lid;
	return say(value, count);
}

static bool routes_differing(struct scenario *scenario, struct buffer *value)
{
	struct lab *lab = scenario->bed->lab;
	const uint8_t *route = scenario->routes;
	unsigned count = 0;

	vec_foreach(node, &lab->fabric.switches)
		for (unsigned lid = 1; lid <= scenario->top; lid++)
			count += *route++ != lab_route(lab, *node, lid);
	return say(value, count);
}

static bool routes_through(struct scenario *scenario, struct buffer *value)
{
	struct lab *lab = scenario->bed->lab;
	unsigned count = 0;
	uint32_t port;

	if (!scenario_port(scenario, &port))
		return false;
	if (!fabric_on_switch(&lab->fabric, port))
		return error_set(&scenario->error, "only a switch has routes");

	const struct port *p = &lab->fabric.ports.at[port];

	for (unsigned lid = 1; lid <= MAX_UNICAST_LID; lid++)
		count += lab_route(lab, p->node, lid) == p->number;
	return say(value, count);
}

static bool reach(struct scenario *scenario, struct buffer *value)
{
	struct lab *lab = scenario->bed->lab;
	uint32_t from, to;

	return scenario_port(scenario, &from) && scenario_port(scenario, &to) &&
	       say(value, lab_reach(lab, from, lab_lid(lab, to)) == to);
}

static bool elapsed(struct scenario *scenario, struct buffer *value)
{
	return say(value, scenario->bed->lab->now - scenario->marked_at);
}

static bool masters(struct scenario *scenario, struct buffer *value)
{
	unsigned count = 0;

	vec_foreach(each, &scenario->bed->managers)
		count += (*each)->sm && (*each)->sm->state == SM_MASTER;
	return say(value, count);
}

static bool state(struct scenario *scenario, struct buffer *value)
{
	static const char *const names[] = { "inactive", "discovering", "standby", "master" };
	struct testbed_manager *manager;

	if (!scenario_running(scenario, &manager))
		return false;
	buffer_puts(value, names[manager->sm->state]);
	return true;
}

static bool alarm_text(struct scenario *scenario, struct buffer *value)
{
	struct testbed_manager *manager;

	if (!scenario_running(scenario, &manager))
		return false;
	buffer_puts(value, manager->sm->alarm.text);
	return true;
}

static bool log_lines(struct scenario *scenario, struct buffer *value)
{
	struct testbed_manager *manager;
	unsigned count = 0;
	char *text;

	if (!scenario_manager(scenario, &manager) || !scenario_word(scenario, &text))
		return false;
	for (const char *at = buffer_text(&manager->host->log); *at && (at = strstr(at, text));
	     at = strchr(at, '\n') + 1)
		count++;
	return say(value, count);
}

static bool files(struct scenario *scenario, struct buffer *value)
{
	struct testbed_manager *manager;
	unsigned count = 0;
	char *text;

	if (!scenario_manager(scenario, &manager) || !scenario_word(scenario, &text))
		return false;
	vec_foreach(file, &manager->host->disk)
		count += !!strstr(file->name, text);
	return say(value, count);
}

/* What a manager believes the rate of a link to be. */
static bool rate(struct scenario *scenario, struct buffer *value)
{
	const struct fabric *truth = &scenario->bed->lab->fabric;
	struct testbed_manager *manager;
	uint32_t port;

	if (!scenario_running(scenario, &manager) || !scenario_port(scenario, &port))
		return false;

	const struct fabric *belief = &manager->sm->subnet.fabric;
	uint32_t node = map_get(&belief->node_by_guid, fabric_node_of(truth, port)->guid);

	if (node == NONE)
		return error_set(&scenario->error, "the manager does not know that node");
	port = fabric_port(belief, node, truth->ports.at[port].number);
	buffer_puts(value, link_rate_name(belief->ports.at[port].rate).text);
	return true;
}

/* The fields have the names that smpquery prints. */
static bool field_of(struct scenario *scenario, uint8_t *data, enum MAD_FIELDS field,
		     enum MAD_FIELDS end, struct buffer *value)
{
	char *name;

	if (!scenario_word(scenario, &name))
		return false;
	for (; field < end; field++)
		if (!strcasecmp(name, mad_field_name(field)))
			return say(value, field == IB_PORT_MKEY_F || field == IB_PORT_GID_PREFIX_F
						  ? mad_get_field64(data, 0, field)
						  : mad_get_field(data, 0, field));
	return error_set(&scenario->error, "there is no field %s", name);
}

static unsigned number_of(const struct scenario *scenario, uint32_t port)
{
	return scenario->bed->lab->fabric.ports.at[port].number;
}

static bool read_attribute(struct scenario *scenario, uint32_t port, uint16_t attribute,
			   uint32_t modifier, uint8_t *data)
{
	return !lab_read(scenario->bed->lab, port, attribute, modifier, data) ||
	       error_set(&scenario->error, "the port has no such attribute");
}

static bool shown_field(struct scenario *scenario, struct buffer *value)
{
	uint8_t data[LAB_SMP_DATA_SIZE];
	uint32_t port;

	return scenario_port(scenario, &port) &&
	       read_attribute(scenario, port, IB_ATTR_PORT_INFO, number_of(scenario, port), data) &&
	       field_of(scenario, data, IB_PORT_FIRST_F, IB_PORT_LAST_F, value);
}

static bool switch_field(struct scenario *scenario, struct buffer *value)
{
	uint8_t data[LAB_SMP_DATA_SIZE];
	uint32_t port;

	return scenario_port(scenario, &port) &&
	       read_attribute(scenario, port, IB_ATTR_SWITCH_INFO, 0, data) &&
	       field_of(scenario, data, IB_SW_FIRST_F, IB_SW_LAST_F, value);
}

static bool reregistered(struct scenario *scenario, struct buffer *value)
{
	uint32_t port;

	return scenario_port(scenario, &port) &&
	       say(value, scenario->bed->lab->ports[port].reregistrations);
}

static bool pkey(struct scenario *scenario, struct buffer *value)
{
	uint64_t index;
	uint32_t port;

	return scenario_port(scenario, &port) && take_number(scenario, &index) &&
	       say(value, lab_pkey(scenario->bed->lab, port, index));
}

/* On a switch, the map for traffic that comes in by port 1. */
static bool sl2vl(struct scenario *scenario, struct buffer *value)
{
	uint8_t data[LAB_SMP_DATA_SIZE];
	uint32_t port;

	if (!scenario_port(scenario, &port) ||
	    !read_attribute(scenario, port, IB_ATTR_SLVL_TABLE, 1 << 8 | number_of(scenario, port),
			    data))
		return false;
	for (unsigned i = 0; i < 8; i++)
		buffer_printf(value, "%s%u,%u", i ? "," : "", data[i] >> 4, data[i] & 15);
	return true;
}

static bool vlarb(struct scenario *scenario, struct buffer *value, unsigned block)
{
	uint8_t data[LAB_SMP_DATA_SIZE];
	uint32_t port;

	if (!scenario_port(scenario, &port) ||
	    !read_attribute(scenario, port, IB_ATTR_VL_ARBITRATION,
			    block << 16 | number_of(scenario, port), data))
		return false;
	for (unsigned i = 0; i < sizeof(data); i += 2)
		if (data[i + 1])
			buffer_printf(value, "%s%u:%u", value->length ? "," : "", data[i],
				      data[i + 1]);
	return true;
}

static bool vlarb_low(struct scenario *scenario, struct buffer *value)
{
	return vlarb(scenario, value, 1);
}

static bool vlarb_high(struct scenario *scenario, struct buffer *value)
{
	return vlarb(scenario, value, 3);
}

static bool statistic(struct scenario *scenario, const char *name, struct buffer *value)
{
	struct buffer all = { 0 };

	lab_command(scenario->bed->lab, (char *[]){ "stats", NULL }, &all, &scenario->error);
	for (char *cursor = all.data, *line; (line = text_next_line(&cursor));)
		if (!strcmp(strsep(&line, " "), name))
			buffer_puts(value, line);
	buffer_free(&all);
	return value->length || error_set(&scenario->error, "there is no quantity %s", name);
}

static bool measure(struct scenario *scenario, const char *name, struct buffer *value)
{
	static const struct {
		const char *name;
		bool (*measure)(struct scenario *scenario, struct buffer *value);
	} quantities[] = {
		{ "lids-changed", lids_changed },
		{ "routes-differing", routes_differing },
		{ "routes", routes_through },
		{ "reach", reach },
		{ "elapsed", elapsed },
		{ "masters", masters },
		{ "state", state },
		{ "alarm", alarm_text },
		{ "log", log_lines },
		{ "files", files },
		{ "rate", rate },
		{ "port", shown_field },
		{ "switch", switch_field },
		{ "reregistered", reregistered },
		{ "pkey", pkey },
		{ "sl2vl", sl2vl },
		{ "vlarb-low", vlarb_low },
		{ "vlarb-high", vlarb_high },
	};

	for (size_t i = 0; i < ARRAY_SIZE(quantities); i++)
		if (!strcmp(name, quantities[i].name))
			return quantities[i].measure(scenario, value);
	return statistic(scenario, name, value);
}

/* A number, a duration, or a port, which stands for its LID. */
static bool evaluate(const struct scenario *scenario, const char *text, uint64_t *number)
{
	uint32_t port = lab_find_port(scenario->bed->lab, text);

	if (text_parse_number(text, number) || text_parse_duration(text, number))
		return true;
	if (port != NONE)
		*number = lab_lid(scenario->bed->lab, port);
	return port != NONE;
}

static bool holds(const struct scenario *scenario, const char *value, const char *relation,
		  const char *wanted)
{
	int order = strcmp(value, wanted);
	uint64_t a, b;

	if (!strcmp(relation, "has"))
		return strstr(value, wanted);
	if (text_parse_number(value, &a) && evaluate(scenario, wanted, &b))
		order = COMPARE(a, b);
	else if (strpbrk(relation, "<>"))
		return false;
	if (!strcmp(relation, "!="))
		return order;
	return strchr(relation, order < 0 ? '<' : order > 0 ? '>' : '=');
}

bool scenario_expect(struct scenario *scenario)
{
	char *name, *relation = ">", *wanted = "0";
	struct buffer value = { 0 };
	bool good = scenario_word(scenario, &name) && measure(scenario, name, &value) &&
		    (!*scenario->words ||
		     (scenario_word(scenario, &relation) && scenario_word(scenario, &wanted)));

	if (good && !strcmp(relation, ">=") && !strcmp(wanted, "0"))
		good = error_set(&scenario->error, "\">= 0\" cannot fail, so it tests nothing");
	if (good && !holds(scenario, buffer_text(&value), relation, wanted))
		good = error_set(&scenario->error, "expected %s %s %s, but it is \"%s\"", name,
				 relation, wanted, buffer_text(&value));
	buffer_free(&value);
	return good;
}
