/* Reads ibnetdiscover's two formats, the node records and the -p listing, and ibsim's options. */
#include <ctype.h>
#include <strings.h>

#include "fabric/capture.h"
#include "fabric/topology_reader.h"
#include "util/hash.h"

#define BLANKS " \t"

static char *skip_blanks(char *at)
{
	return at + strspn(at, BLANKS);
}

static bool take_text(char **at, const char *text)
{
	char *start = skip_blanks(*at);

	if (strncasecmp(start, text, strlen(text)) != 0)
		return false;
	*at = start + strlen(text);
	return true;
}

static bool take_number(char **at, int base, uint64_t *value)
{
	char *start = skip_blanks(*at);

	if (base == 16 ? !isxdigit((unsigned char)*start) : !isdigit((unsigned char)*start))
		return false;
	*value = strtoull(start, at, base);
	return true;
}

static char *take_quoted(char **at)
{
	if (!take_text(at, "\""))
		return NULL;

	char *text = *at, *end = strchr(text, '"');

	if (!end)
		return NULL;
	*end = '\0';
	*at = end + 1;
	return text;
}

static void describe(struct node *node, const char *text, size_t length)
{
	text_sanitize(node->description, text, MIN(length, DESCRIPTION_LENGTH));
}

static void take_lid(char *at, struct port *port)
{
	uint64_t lid, lmc;

	if (!take_text(&at, "lid") || !take_number(&at, 10, &lid) || lid > UINT16_MAX)
		return;
	port->lid = lid;
	if (take_text(&at, "lmc") && take_number(&at, 10, &lmc) && lmc <= MAX_LMC)
		port->lmc = lmc;
}

static bool add_record(struct topology_reader *reader, uint64_t key, const struct record *record)
{
	if (reader->records.count == MAX_TOPOLOGY_NODES)
		return error_set(reader->error, "more than %u nodes", MAX_TOPOLOGY_NODES);
	map_put(&reader->record_by_key, key, reader->records.count);
	vec_push(&reader->records, *record);
	reader->records.at[reader->records.count - 1].line = reader->line;
	return true;
}

/* vendid=0x2c9, or switchguid=0xb8599f0300fc6de4(b8599f0300fc6de4) */
static bool read_property(struct topology_reader *reader, char *at)
{
	struct record *next = &reader->next;
	char *key = at;
	uint64_t value;

	at += strcspn(at, "=" BLANKS);
	if (!take_text(&at, "=") || !take_number(&at, 16, &value))
		return false;
	if (take_text(&key, "vendid"))
		next->node.vendor_id = value & 0xffffff;
	else if (take_text(&key, "devid"))
		next->node.device_id = value;
	else if (take_text(&key, "sysimgguid"))
		next->node.system_guid = value;
	else if (take_text(&key, "switchguid") || take_text(&key, "caguid") ||
		 take_text(&key, "hcaguid") || take_text(&key, "rtguid"))
		next->node.guid = value;
	else
		return false;
	if (take_text(&at, "("))
		take_number(&at, 16, &next->port0.guid);
	return true;
}

/* ibnetdiscover calls a node by a letter and its GUID. */
static bool parse_dumped_name(const char *name, uint64_t *guid)
{
	return name[0] && name[1] == '-' && text_parse_guid(name + 2, guid);
}

/* Whether the description in the comment of a dump's line is left open. */
static bool is_cut_short(const char *name, const char *comment)
{
	const char *open = strchr(comment, '"');
	uint64_t guid;

	return parse_dumped_name(name, &guid) && open && !strchr(open + 1, '"');
}

/* The name is trusted first: some directors repeat the chassis GUID in every switchguid line. */
static void take_guid_from_name(struct record *record, const char *name)
{
	uint64_t guid;

	if (!parse_dumped_name(name, &guid))
		return;
	if (guid != record->node.guid)
		record->port0.guid = 0;
	record->node.guid = guid;
}

/* # "leaf07" enhanced port 0 lid 13 lmc 0 */
static void read_node_comment(struct record *record, char *at)
{
	char *open = strchr(at, '"'), *close = strrchr(at, '"');

	if (open != close) {
		describe(&record->node, open + 1, close - open - 1);
		at = close + 1;
	}
	if (record->node.type != NODE_SWITCH)
		return;
	record->node.enhanced_port0 = strcasestr(at, "enhanced");
	if ((at = strcasestr(at, "lid")))
		take_lid(at, &record->port0);
}

/* Switch 41 "S-b8599f0300fc6de4" # ... */
static bool read_node(struct topology_reader *reader, enum node_type type, char *at)
{
	struct record record = reader->next;
	uint64_t ports;
	char *name;

	reader->next = (struct record){ 0 };
	if (!take_number(&at, 10, &ports) || !(name = take_quoted(&at)))
		return error_set(reader->error, "expected a port count and a quoted node name");
	if (is_cut_short(name, at))
		return error_set(reader->error, "the line is cut short");
	if (ports < 1 || ports > MAX_PORTS)
		return error_set(reader->error, "a node has 1 to %u ports, not %" PRIu64, MAX_PORTS,
				 ports);

	uint32_t earlier = map_get(&reader->record_by_key, hash_name(0, name));

	if (earlier < reader->records.count)
		return error_set(reader->error, "this node was described at line %u already",
				 reader->records.at[earlier].line);
	record.node.type = type;
	record.node.port_count = ports;
	describe(&record.node, name, strlen(name));
	take_guid_from_name(&record, name);
	read_node_comment(&record, at);
	return add_record(reader, hash_name(0, name), &record);
}

/* [23], [1](ec0d9a03007d7d0a), or [13][ext 1] in a chassis */
static bool take_port(char **at, unsigned *number, uint64_t *guid)
{
	uint64_t value, label;

	if (!take_text(at, "[") || !take_number(at, 10, &value) || !take_text(at, "]"))
		return false;
	*number = MIN(value, UINT8_MAX);
	if (take_text(at, "[ext") && !(take_number(at, 10, &label) && take_text(at, "]")))
		return false;
	return !take_text(at, "(") || (take_number(at, 16, guid) && take_text(at, ")"));
}

/* The highest bit of a mask, counted from 0. */
static unsigned top_bit(uint64_t mask)
{
	return 63 - __builtin_clzll(mask);
}

/* ibsim's manual gives 1, 4 and 12 as numbers of lanes. Any other value is PortInfo's mask. */
static uint8_t width_of_option(uint64_t value)
{
	if (value == 4)
		return 4;
	if (value & 8)
		return 12;
	if (value & 4)
		return 8;
	if (value & 2)
		return 4;
	return value & 16 ? 2 : 1;
}

/* What follows ibsim's w, s or e: the widths, speeds or extended speeds that a port may use. */
static bool read_option(struct topology_reader *reader, char letter, char **at,
			struct link_rate *limit)
{
	uint64_t value;

	if (!take_text(at, "=") || !take_number(at, 0, &value))
		return error_set(reader->error, "expected an option of ibsim, such as w=4");
	letter = tolower((unsigned char)letter);
	if (letter == 'w' && value >= 1 && value <= 31) {
		limit->width = width_of_option(value);
	} else if (letter == 's' && value <= 7) {
		/* An extended speed overrides this one. */
		if (limit->speed < SPEED_FDR)
			limit->speed = value ? SPEED_SDR + top_bit(value) : SPEED_QDR;
	} else if (letter == 'e' && value <= 15) {
		if (value)
			limit->speed = SPEED_FDR + top_bit(value);
	} else {
		return error_set(reader->error, "expected a width of 1 to 31, a speed of up to 7 "
						"or an extended speed of up to 15");
	}
	return true;
}

/* w=4 s=2. ibsim also finds them in a comment. */
static bool read_link_options(struct topology_reader *reader, struct cable_end *end, char *at)
{
	for (char *c = at; *c; c++) {
		char *rest = c + 1;

		if (!strchr("wseWSE", *c) || (c > at && !strchr(BLANKS "#,", c[-1])))
			continue;
		if (*skip_blanks(rest) == '=' && !read_option(reader, *c, &rest, &end->limit))
			return false;
	}
	return true;
}

/* # lid 28 lmc 0 "leaf07" lid 13 4xEDR */
static bool read_link_comment(struct topology_reader *reader, struct cable_end *end, char *at)
{
	char *open = strchr(at, '"'), *close = strrchr(at, '"'), *comment = strchr(at, '#');
	uint64_t guid;

	if (is_cut_short(end->peer_name, at))
		return error_set(reader->error, "the line is cut short");
	if (comment)
		take_lid(comment + 1, &end->port);
	if (close) {
		*open = '\0';
		if (!read_link_options(reader, end, at))
			return false;
		at = close + 1;
	}
	if (!read_link_options(reader, end, at))
		return false;

	bool in_dump_style =
		close && parse_dumped_name(end->peer_name, &guid) && take_text(&at, "lid");

	for (char *word; (word = text_next_word(&at, BLANKS "#"));) {
		const char *speed = word + strspn(word, "0123456789");

		if (*word == '0' || speed == word || tolower((unsigned char)*speed) != 'x')
			continue;
		end->is_dumped = in_dump_style;
		if (!strchr(speed, '?') && !link_rate_parse(word, &end->port.rate))
			return error_set(reader->error, "unknown link rate; write one like 4xHDR");
	}
	return true;
}

/* [23] "H-ec0d9a03007d7d0a"[1](ec0d9a03007d7d0a) # ... */
static bool read_link(struct topology_reader *reader, char *at)
{
	struct cable_end end = { .limit = reader->limit, .line = reader->line };
	uint64_t peer_guid;
	unsigned number;

	if (!reader->records.count)
		return error_set(reader->error, "a port comes before any Switch, Ca or Rt line");
	if (!take_port(&at, &number, &end.port.guid) || !(end.peer_name = take_quoted(&at)) ||
	    !take_port(&at, &end.peer_number, &peer_guid))
		return error_set(reader->error, "expected a link, such as [1] \"name\"[2]");
	end.port.node = reader->records.count - 1;
	end.port.number = number;
	end.peer_key = hash_name(0, end.peer_name);
	if (!read_link_comment(reader, &end, at))
		return false;
	vec_push(&reader->ends, end);
	return true;
}

static enum node_type take_listed_type(char **at)
{
	return take_text(at, "SW")   ? NODE_SWITCH
	       : take_text(at, "CA") ? NODE_ADAPTER
	       : take_text(at, "RT") ? NODE_ROUTER
				     : 0;
}

/* SW 142 35 0x0008f10500108c9e: the type, LID, port number and port GUID */
static enum node_type take_listed_port(char **at, struct port *port)
{
	enum node_type type = take_listed_type(at);
	uint64_t lid, number;

	if (!type || !take_number(at, 10, &lid) || !take_number(at, 10, &number) ||
	    !take_number(at, 16, &port->guid) || lid > UINT16_MAX || number > MAX_PORTS)
		return 0;
	port->lid = lid;
	port->number = number;
	return type;
}

/* A listing has no node GUIDs, so each adapter port stands for an adapter of its own. */
static bool list_node(struct topology_reader *reader, enum node_type type, struct port *port,
		      const char *description)
{
	struct record record = {
		.node = { .type = type, .guid = port->guid, .port_count = port->number },
		.port0 = *port
	};

	describe(&record.node, description, strlen(description));
	port->node = MIN(map_get(&reader->record_by_key, port->guid), reader->records.count);
	if (port->node == reader->records.count)
		return add_record(reader, port->guid, &record);

	struct node *node = &reader->records.at[port->node].node;

	node->port_count = MAX(node->port_count, port->number);
	return true;
}

/* ... 4x QDR - CA 12 1 0x0002c9030006db4d ( 'leaf07' - 'host12' ); with no link: 4x ??? 'leaf07' */
static bool read_listed_port(struct topology_reader *reader, enum node_type type, struct port *port,
			     char *at)
{
	char *open = strchr(at, '\''), *close = strrchr(at, '\'');
	char *width = text_next_word(&at, BLANKS), *speed = text_next_word(&at, BLANKS);
	struct port far = { 0 };

	if (open == close || !speed || at > open)
		return error_set(reader->error, "expected a width, a speed and a description");
	*close = '\0';
	if (!take_text(&at, "-"))
		return list_node(reader, type, port, open + 1);

	enum node_type far_type = take_listed_port(&at, &far);
	char *between = strstr(open + 1, "' - '");

	if (!far_type || !between)
		return error_set(reader->error, "expected the port at the other end of the link");
	*between = '\0';
	link_rate_parse(text_label("%s%s", width, speed).text, &port->rate);
	far.rate = port->rate;
	if (!list_node(reader, type, port, open + 1) ||
	    !list_node(reader, far_type, &far, between + strlen("' - '")))
		return false;
	reader->is_listing = true;
	*vec_add(&reader->ends) = (struct cable_end){
		.port = *port,
		.peer_key = far.guid,
		.peer_number = far.number,
		.line = reader->line,
		.is_dumped = true,
	};
	/*
	 * The far end is only implied, but its GUID and LID count if the adapters' lines were left
	 * out.
	 */
	*vec_add(&reader->ends) = (struct cable_end){
		.port = far,
		.peer_key = port->guid,
		.peer_number = port->number,
		.line = reader->line,
	};
	return true;
}

static enum node_type take_node_keyword(char **at)
{
	enum node_type type = take_text(at, "Switch")			    ? NODE_SWITCH
			      : take_text(at, "Ca") || take_text(at, "Hca") ? NODE_ADAPTER
			      : take_text(at, "Rt")			    ? NODE_ROUTER
									    : 0;

	return isblank((unsigned char)**at) && isdigit((unsigned char)*skip_blanks(*at)) ? type : 0;
}

static bool refuse_line(struct topology_reader *reader)
{
	return error_set(reader->error, "not a line that ibnetdiscover writes");
}

static bool read_line(struct topology_reader *reader, char *line)
{
	struct port port = { 0 };
	enum node_type type;
	char *at = line;

	if (read_property(reader, line))
		return true;
	if (line[0] == '[')
		return read_link(reader, line);
	if (take_text(&at, "width") || take_text(&at, "speed") || take_text(&at, "extspeed"))
		return read_option(reader, *line, &at, &reader->limit);
	if ((type = take_listed_port(&at, &port)))
		return read_listed_port(reader, type, &port, at);
	at = line;
	if ((type = take_node_keyword(&at)))
		return read_node(reader, type, at);
	return refuse_line(reader);
}

static bool read_all(struct topology_reader *reader, char *text)
{
	capture_line_vec lines = { 0 };
	bool good = true;

	capture_read(text, &lines);
	for (uint32_t i = 0; good && i < lines.count; i++) {
		reader->line = lines.at[i].number;
		good = lines.at[i].is_stray ? refuse_line(reader)
					    : read_line(reader, lines.at[i].text);
	}
	vec_free(&lines);
	return good;
}

bool topology_parse(char *text, const char *name, struct fabric *fabric, struct error *error)
{
	struct topology_reader reader = { .error = error };
	bool good = read_all(&reader, text) && topology_build(&reader, fabric);

	if (!good)
		error_prefix(error, "%s:%u: ", name, reader.line);
	else if (!fabric->nodes.count)
		good = error_set(error, "%s: no nodes; expected the output of ibnetdiscover", name);
	else if (!reader.ends.count)
		good = error_set(error,
				 "%s: the file has no links; was the port down when it was made?",
				 name);
	if (!good)
		fabric_free(fabric);
	vec_free(&reader.records);
	vec_free(&reader.ends);
	map_free(&reader.record_by_key);
	return good;
}
