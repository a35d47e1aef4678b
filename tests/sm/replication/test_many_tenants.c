/* An edit touches one partition, and appends to its file. Both must agree with the long way. */
#include "sm/state/additions.h"
#include "sm/state/frame.h"
#include "tests/support/control_fixture.h"
#include "util/hash.h"

#define FILE_PARTITIONS "[partition default]\nlimited = all\n[partition storage]\npkey = 0x10\n"

enum {
	TENANTS = 150,
	CALLERS = 16,
};

static struct testbed *bed;
static struct control_fixture *first, *second;

static uint64_t host_guid(unsigned host)
{
	return UINT64_C(0x0200c90300000001) + 4 * host;
}

static struct buffer *file_of(const struct control_fixture *fixture)
{
	return lab_host_file(fixture->manager->host, "partitions");
}

static bool has_supplements(const struct control_fixture *fixture)
{
	return strstr(strstr(file_of(fixture)->data, "\nchecksum ") + 1, "\nchecksum ");
}

static int set_up(UNUSED void **state)
{
	bed = fixture_testbed("fat2,radix=8");
	first = fixture_open(bed, "host0", "[manager]\npriority = 9\n" FILE_PARTITIONS);
	testbed_settle(bed);
	second = fixture_open(bed, "host31", FILE_PARTITIONS);
	lab_run(bed->lab, 5 * SECOND);
	for (unsigned i = 0; i < TENANTS; i++)
		fixture_ask(first, "partition add t%u 0x%016" PRIx64, i, host_guid(1 + i % 30));
	assert_true(file_of(first)->length > LARGE_FILE);
	lab_run(bed->lab, 2 * SECOND);
	return 0;
}

static int tear_down(UNUSED void **state)
{
	fixture_close(first);
	return 0;
}

/* NULL if the file is damaged. */
static struct ledger *read_file(const struct control_fixture *fixture)
{
	struct contents contents;
	struct error error;

	contents_read(&fixture->manager->host->env, &additions_document, &(struct author){ 0 },
		      &contents, &error);
	if (contents.value)
		additions_free(contents.value);
	return contents.ledger;
}

static void assert_same_ledger(const struct ledger *a, const struct ledger *b)
{
	struct buffer one = { 0 }, other = { 0 };

	ledger_format(a, NULL, &one);
	ledger_format(b, NULL, &other);
	assert_string_equal(one.data, other.data);
	buffer_free(&one);
	buffer_free(&other);
}

static int by_key(const void *a, const void *b)
{
	return COMPARE(*(const uint16_t *)a, *(const uint16_t *)b);
}

static void assert_same_keys(const struct sm *sm, const struct partition_policy *whole)
{
	const struct fabric *fabric = &sm->subnet.fabric;

	for (uint32_t port = 0; port < fabric->ports.count; port++) {
		uint16_t tables[2][64] = { 0 };

		for (unsigned i = 0; i < 2; i++) {
			partitions_fill_table(i ? whole : sm->config->partitions, fabric, port,
					      false, tables[i], ARRAY_SIZE(tables[i]), NULL);
			qsort(tables[i], ARRAY_SIZE(tables[i]), sizeof(uint16_t), by_key);
		}
		assert_memory_equal(tables[0], tables[1], sizeof(tables[0]));
	}
}

static void assert_as_after_a_restart(const struct control_fixture *fixture)
{
	const struct sm *sm = fixture->manager->sm;
	const struct partition_policy *running = sm->config->partitions;
	struct ledger *stored = read_file(fixture);
	struct additions *additions = ledger_value(stored);
	struct error error;
	struct config *whole = config_load(&fixture->source, &error);

	assert_same_ledger(stored, state_ledger(sm->core.state, &additions_document));
	assert_true(additions_merge(additions, whole->partitions, &error));
	assert_int_equal(partitions_digest(running), partitions_digest(whole->partitions));
	vec_foreach(partition, &whole->partitions->partitions) {
		const struct partition *ours = partitions_by_name(running, partition->name);

		assert_ptr_equal(ours, partitions_by_pkey(running, partition->pkey));
		assert_int_equal(ours->terms.mtu, partition->terms.mtu);
	}
	assert_same_keys(sm, whole->partitions);
	config_free(whole);
	additions_free(additions);
	ledger_free(stored);
}

/* Many of these are refused. */
static struct label random_edit(struct rng *rng)
{
	struct label name = text_label("t%u", rng_below(rng, 12) * 13);
	uint64_t guid = host_guid(1 + rng_below(rng, 4));

	if (rng_chance(rng, 0.2))
		name = text_label(rng_chance(rng, 0.5) ? "storage" : "default");
	switch (rng_below(rng, 6)) {
	case 0:
		return text_label("partition add %s 0x%016" PRIx64, name.text, guid);
	case 1:
		return text_label("partition remove %s", name.text);
	case 2:
		return text_label("partition set %s --mtu %u", name.text,
				  1024 << rng_below(rng, 3));
	case 3:
		return text_label("member remove %s 0x%016" PRIx64, name.text, guid);
	default:
		return text_label("member add %s 0x%016" PRIx64 " --membership %s", name.text, guid,
				  membership_name(MEMBER_LIMITED + rng_below(rng, 2)));
	}
}

static void each_edit_agrees_with_a_restart(UNUSED void **state)
{
	struct rng rng = { 1 };
	unsigned made = 0, appended = 0;

	for (unsigned i = 0; i < 300; i++) {
		struct errand errand = { 0 };

		errand_start(&errand, first, random_edit(&rng).text);
		errand_wait(&errand, first);
		made += !errand.failure.text[0];
		appended += has_supplements(first) && has_supplements(second);
		buffer_free(&errand.output);
		assert_as_after_a_restart(first);
		assert_as_after_a_restart(second);
	}
	assert_true(made > 150 && appended > 150);
	lab_run(bed->lab, 2 * SECOND);
	assert_false(has_supplements(first));
	assert_as_after_a_restart(first);
}

static void assert_reads_as(const struct ledger *expected)
{
	struct ledger *found = read_file(first);

	assert_non_null(found);
	assert_same_ledger(found, expected);
	ledger_free(found);
}

static void only_an_unfinished_supplement_is_left_out(UNUSED void **state)
{
	size_t frame = file_of(first)->length;

	fixture_ask(first, "partition remove t1");

	struct ledger *before = read_file(first);
	size_t start = file_of(first)->length;

	fixture_ask(first, "partition remove t2");

	struct buffer *file = file_of(first);

	for (size_t i = frame; i < file->length - 1; i += 7) {
		file->data[i] ^= 1;
		/* Without the word "checksum", the last one looks unfinished. */
		if (i < file->length - strlen("\nchecksum 0123456789abcdef\n"))
			assert_null(read_file(first));
		file->data[i] ^= 1;
	}
	memset(file->data + start + 20, 0, 20);
	assert_reads_as(before);
	while (file->length > start) {
		buffer_truncate(file, file->length - 1);
		assert_reads_as(before);
	}
	buffer_puts(file, "member t3 0x0003 all full\n");
	assert_null(read_file(first));
	ledger_free(before);
}

static void a_file_that_was_replaced_is_written_whole(UNUSED void **state)
{
	buffer_truncate(file_of(first), 100);
	fixture_ask(first, "partition remove t1");
	assert_as_after_a_restart(first);
}

static void restart_errand(struct errand *errand, unsigned caller, unsigned turn)
{
	assert_string_equal(errand->failure.text, "");
	buffer_free(&errand->output);
	*errand = (struct errand){ 0 };
	errand_start(errand, first,
		     text_label("member %s t%u 0x%016" PRIx64, turn % 2 ? "remove" : "add", caller,
				host_guid(20))
			     .text);
}

/* On the lab's clock, from the fault to the last route that moves. */
static usec_t time_repair(const char *cable, unsigned callers, usec_t warm_up)
{
	struct errand errands[CALLERS] = { 0 };
	unsigned turns[CALLERS] = { 0 };
	usec_t fault = bed->lab->now + warm_up, last_write = 0;
	bool is_broken = false;

	while (bed->lab->now < fault + 200 * MSEC) {
		uint64_t writes = bed->lab->stats.lft_writes;

		for (unsigned i = 0; i < callers; i++)
			if (!errands[i].call)
				restart_errand(&errands[i], i, turns[i]++);
		if (!is_broken && bed->lab->now >= fault) {
			lab_unplug(bed->lab, testbed_port(bed, cable));
			is_broken = true;
		}
		lab_run(bed->lab, 50);
		if (bed->lab->stats.lft_writes != writes)
			last_write = bed->lab->now;
	}
	for (unsigned i = 0; i < callers; i++) {
		errand_wait(&errands[i], first);
		assert_true(turns[i] > 1);
		buffer_free(&errands[i].output);
	}
	assert_true(last_write > fault);
	return last_write - fault;
}

static void edits_do_not_delay_a_repair(UNUSED void **state)
{
	usec_t alone = time_repair("leaf1:5", 0, 0);

	for (unsigned leaf = 2; leaf < 7; leaf++) {
		usec_t busy = time_repair(text_label("leaf%u:5", leaf).text, CALLERS,
					  20 * MSEC + 170 * leaf);

		assert_in_range(busy, 0, alone + alone / 4);
	}
}

#define PAIR_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		PAIR_TEST(each_edit_agrees_with_a_restart),
		PAIR_TEST(only_an_unfinished_supplement_is_left_out),
		PAIR_TEST(a_file_that_was_replaced_is_written_whole),
		PAIR_TEST(edits_do_not_delay_a_repair),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
