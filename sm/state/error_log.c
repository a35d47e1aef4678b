#include "sm/state/error_log.h"

#include "util/hash.h"

#define WINDOW (30 * MINUTE)
#define MOST_ERRORS UINT32_MAX

struct error_log {
	VEC(struct error_record) records;
	struct map by_port;
};

static uint64_t key_for(uint64_t node_guid, unsigned number)
{
	return hash_mix(node_guid) + number;
}

static uint64_t key_at(const struct fabric *fabric, uint32_t port)
{
	return key_for(fabric_node_of(fabric, port)->guid, fabric->ports.at[port].number);
}

static struct error_record *add(struct error_log *log, struct error_record record)
{
	map_put(&log->by_port, key_for(record.node_guid, record.number), log->records.count);
	vec_push(&log->records, record);
	return &log->records.at[log->records.count - 1];
}

static void *create(void)
{
	return xcalloc(1, sizeof(struct error_log));
}

static void destroy(void *value)
{
	struct error_log *log = value;

	vec_free(&log->records);
	map_free(&log->by_port);
	free(log);
}

static bool parse_tally(char **line, struct error_tally *tally)
{
	uint64_t date;

	if (!text_take_number(line, " /", &tally->recent) ||
	    !text_take_number(line, " /", &tally->earlier) || !text_take_number(line, " /", &date))
		return false;
	tally->last_date = date;
	return tally->recent <= MOST_ERRORS && tally->earlier <= MOST_ERRORS && date <= INT64_MAX;
}

static bool parse_line(void *value, char *line)
{
	struct error_record record = { 0 };
	uint64_t number, repair;

	if (!text_take_number(&line, " ", &record.node_guid) ||
	    !text_take_number(&line, " ", &number) || !text_take_number(&line, " ", &repair) ||
	    !text_take_number(&line, " ", &record.window))
		return false;
	if (number > MAX_PORTS || repair > REPAIR_HOLDS)
		return false;
	record.number = number;
	record.repair = repair;
	for (unsigned kind = 0; kind < ERROR_KINDS; kind++)
		if (!parse_tally(&line, &record.tallies[kind]))
			return false;
	add(value, record);
	return true;
}

static void format(const void *value, struct buffer *body)
{
	const struct error_log *log = value;

	vec_foreach(record, &log->records) {
		buffer_printf(body, "0x%016" PRIx64 " %u %d %" PRIu64, record->node_guid,
			      record->number, record->repair, record->window);
		for (const struct error_tally *tally = record->tallies;
		     tally < record->tallies + ERROR_KINDS; tally++)
			buffer_printf(body, " %" PRIu64 "/%" PRIu64 "/%" PRIu64, tally->recent,
				      tally->earlier, tally->last_date);
		buffer_puts(body, "\n");
	}
}

const struct state_document errors_document = {
	.name = "errors",
	.version = 1,
	.create = create,
	.parse_line = parse_line,
	.format = format,
	.destroy = destroy,
	.key_of = span_of_two_fields,
	.if_damaged = "unless another manager has it, the last hour's link errors are forgotten",
};

struct error_log *error_log_of(const struct state *state)
{
	return state_value(state, &errors_document);
}

struct error_record *error_log_find(const struct error_log *log, const struct fabric *fabric,
				    uint32_t port)
{
	uint32_t index = log->records.count ? map_get(&log->by_port, key_at(fabric, port)) : NONE;

	return index == NONE ? NULL : &log->records.at[index];
}

/* Another manager's clock may be ahead of ours. */
static uint64_t age_of(const struct error_record *record, usec_t date)
{
	return MAX(date / WINDOW, record->window) - record->window;
}

void error_log_add(struct error_log *log, const struct fabric *fabric, uint32_t port,
		   const uint64_t *rises, usec_t date)
{
	struct error_record *record = error_log_find(log, fabric, port);

	if (!record)
		record = add(log,
			     (struct error_record){ .node_guid = fabric_node_of(fabric, port)->guid,
						    .number = fabric->ports.at[port].number });

	uint64_t age = age_of(record, date);

	record->window = date / WINDOW;
	for (unsigned kind = 0; kind < ERROR_KINDS; kind++) {
		struct error_tally *tally = &record->tallies[kind];

		if (age) {
			tally->earlier = age == 1 ? tally->recent : 0;
			tally->recent = 0;
		}
		tally->recent += MIN(rises[kind], MOST_ERRORS - tally->recent);
		if (rises[kind])
			tally->last_date = date;
	}
}

uint64_t error_record_count(const struct error_record *record, unsigned kind, usec_t date)
{
	uint64_t age = age_of(record, date);

	return (age <= 1 ? record->tallies[kind].recent : 0) +
	       (age ? 0 : record->tallies[kind].earlier);
}

struct error_log *error_log_prune(const struct error_log *log, usec_t date,
				  const struct fabric *fabric, const index_vec *ports)
{
	struct error_log *copy = create();
	struct map dropped = { 0 };

	vec_foreach(port, ports)
		map_put(&dropped, key_at(fabric, *port), true);
	vec_foreach(record, &log->records)
		if (age_of(record, date) <= 1 &&
		    map_get(&dropped, key_for(record->node_guid, record->number)) == NONE)
			add(copy, *record);
	map_free(&dropped);
	return copy;
}
