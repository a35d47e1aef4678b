/* Ledgers by themselves: copies that are edited apart, and merged in any order. */
#include "sm/state/additions.h"
#include "sm/state/merge.h"
#include "tests/support/text_checks.h"
#include "util/hash.h"

#define RED "partition red 0x0010 2048 10G yes no\n"
#define BLUE "partition blue 0x0011 2048 10G yes no\n"
#define H1 "0x0000000000000011"
#define H2 "0x0000000000000012"
#define MEMBER(partition, host) "member " partition " " host " full\n"
#define IN_RED(host) MEMBER("red 0x0010", host)
#define IN_BLUE(host) MEMBER("blue 0x0011", host)

enum {
	COPY_COUNT = 3
};

static struct copy {
	struct ledger *ledger;
	struct author author;
} copies[COPY_COUNT];

static struct copy *const a = &copies[0], *const b = &copies[1], *const c = &copies[2];
static struct buffer shown;
static usec_t date;

static int set_up(UNUSED void **state)
{
	for (unsigned i = 0; i < COPY_COUNT; i++)
		copies[i] =
			(struct copy){ ledger_create(&additions_document), { { i + 1, 0 }, 0 } };
	return 0;
}

static int tear_down(UNUSED void **state)
{
	for (unsigned i = 0; i < COPY_COUNT; i++)
		ledger_free(copies[i].ledger);
	buffer_free(&shown);
	return 0;
}

static struct author *author_of(struct copy *copy)
{
	copy->author.date = date += SECOND;
	return &copy->author;
}

static void replace(struct copy *copy, struct ledger *ledger)
{
	if (!ledger)
		return;
	ledger_free(copy->ledger);
	copy->ledger = ledger;
}

static void edit_asking(struct copy *copy, const char *lines, const char *asked)
{
	void *value = additions_document.create();
	char *text = xstrdup(lines), *cursor = text;

	for (char *line; (line = text_next_line(&cursor));)
		assert_true(additions_document.parse_line(value, line));
	replace(copy, ledger_edit(copy->ledger, value, asked, author_of(copy)));
	additions_document.destroy(value);
	free(text);
}

static void edit(struct copy *copy, const char *lines)
{
	edit_asking(copy, lines, NULL);
}

/* Through the text that would go over the wire. */
static void send(const struct copy *from, struct copy *to, bool is_whole)
{
	struct buffer text = { 0 };
	unsigned line = 0;

	ledger_format(from->ledger, is_whole ? NULL : &to->ledger->seen, &text);

	struct ledger *theirs = ledger_parse(&additions_document, text.data, &line);

	assert_non_null(theirs);
	replace(to, ledger_merge(to->ledger, theirs, is_whole, author_of(to)));
	ledger_free(theirs);
	buffer_free(&text);
}

/* The lines in force, and then each that is disputed after a '!'. */
static const char *show(const struct copy *copy)
{
	const struct ledger *ledger = copy->ledger;
	void *value = ledger_value(ledger);

	buffer_truncate(&shown, 0);
	additions_document.format(value, &shown);
	additions_document.destroy(value);
	for (uint32_t i = 0; i < ledger->entries.count; i++) {
		if (!ledger->entries.at[i].disputed)
			continue;
		buffer_printf(&shown, "!%s\n", ledger->entries.at[i].line);
		i = ledger_end_of_key(ledger, i) - 1;
	}
	return buffer_text(&shown);
}

static void start_from(const char *lines)
{
	edit(a, lines);
	send(a, b, true);
}

static void assert_merges_to(const char *lines)
{
	send(b, a, true);
	send(a, b, false);
	assert_string_equal(show(a), lines);
	assert_string_equal(show(b), lines);
}

static void a_stale_copy_brings_nothing_back(UNUSED void **state)
{
	start_from(RED IN_RED(H1) BLUE);
	edit(b, RED BLUE IN_BLUE(H1));
	assert_merges_to(RED BLUE IN_BLUE(H1));
}

static void changes_to_different_things_are_both_kept(UNUSED void **state)
{
	start_from(RED IN_RED(H1));
	edit(a, RED);
	edit(b, RED IN_RED(H1) IN_RED(H2) BLUE);
	assert_merges_to(RED IN_RED(H2) BLUE);
}

static void the_same_change_twice_is_no_dispute(UNUSED void **state)
{
	edit(a, RED IN_RED(H1));
	edit(b, RED IN_RED(H1) IN_RED(H2));
	assert_merges_to(RED IN_RED(H1) IN_RED(H2));
}

static void a_removal_beats_an_addition_that_it_never_saw(UNUSED void **state)
{
	start_from(RED);
	edit(a, RED IN_RED(H1));
	edit_asking(b, RED, IN_RED(H1));
	assert_merges_to(RED "!" IN_RED(H1));
	edit(a, RED IN_RED(H1));
	assert_merges_to(RED IN_RED(H1));
}

static void two_kinds_of_membership_leave_neither(UNUSED void **state)
{
	start_from(RED);
	edit(a, RED IN_RED(H1));
	edit(b, RED "member red 0x0010 " H1 " limited\n");
	assert_merges_to(RED "!" IN_RED(H1));
}

static void one_key_for_two_tenants_stays_with_the_first(UNUSED void **state)
{
	edit(b, RED IN_RED(H1));
	edit(a, "partition green 0x0010 2048 10G yes no\n" MEMBER("green 0x0010", H2));
	assert_merges_to(RED IN_RED(H1) "!" MEMBER("green 0x0010",
						   H2) "!partition green 0x0010 2048 10G yes no\n");
}

static void a_member_of_a_removed_partition_is_set_aside(UNUSED void **state)
{
	start_from(RED IN_RED(H1));
	edit(a, "");
	edit(b, RED IN_RED(H1) IN_RED(H2));
	assert_merges_to("!" IN_RED(H2));
}

static void a_host_given_to_two_tenants_joins_neither(UNUSED void **state)
{
	start_from(RED BLUE);
	edit(a, RED IN_RED(H1) BLUE);
	edit(b, RED BLUE IN_BLUE(H1));
	assert_merges_to(RED BLUE "!" IN_BLUE(H1) "!" IN_RED(H1));
}

static void a_removal_that_is_forgotten_still_holds(UNUSED void **state)
{
	struct buffer many = { 0 };

	start_from(RED IN_RED(H1));
	send(a, c, true);
	edit(a, RED);
	buffer_puts(&many, RED);
	for (unsigned i = 0; i < 5000; i++)
		buffer_printf(&many, MEMBER("red 0x0010", "0x%016x"), 0x1000 + i);
	edit(a, many.data);
	buffer_free(&many);
	edit(a, RED);
	edit(a, RED BLUE);
	assert_int_equal(a->ledger->entries.count, 2);

	send(a, b, true);
	assert_string_equal(show(b), RED BLUE);
	assert_true(b->ledger->has_gaps);
	send(c, b, true);
	assert_string_equal(show(b), RED BLUE);
}

static void edit_at_random(struct copy *copy, struct rng *rng)
{
	static const char *const lines[] = { RED, IN_RED(H1), IN_RED(H2), BLUE, IN_BLUE(H1) };
	struct buffer text = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		buffer_puts(&text, rng_below(rng, 3) ? lines[i] : "");
	edit_asking(copy, text.data, lines[rng_below(rng, ARRAY_SIZE(lines))]);
	buffer_free(&text);
}

static void all_copies_come_to_agree(UNUSED void **state)
{
	struct rng rng = { 1 };

	for (unsigned round = 0; round < 2000; round++) {
		for (unsigned left = rng_below(&rng, 12); left; left--) {
			struct copy *one = &copies[rng_below(&rng, COPY_COUNT)];

			if (rng_below(&rng, 2))
				edit_at_random(one, &rng);
			else
				send(&copies[rng_below(&rng, COPY_COUNT)], one, rng_below(&rng, 2));
		}
		send(b, a, false);
		send(c, a, true);
		send(a, b, false);
		send(a, c, true);

		char *first = xstrdup(show(a));

		assert_string_equal(show(b), first);
		assert_string_equal(show(c), first);
		free(first);
	}
}

#define LEDGER_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		LEDGER_TEST(a_stale_copy_brings_nothing_back),
		LEDGER_TEST(changes_to_different_things_are_both_kept),
		LEDGER_TEST(the_same_change_twice_is_no_dispute),
		LEDGER_TEST(a_removal_beats_an_addition_that_it_never_saw),
		LEDGER_TEST(two_kinds_of_membership_leave_neither),
		LEDGER_TEST(one_key_for_two_tenants_stays_with_the_first),
		LEDGER_TEST(a_member_of_a_removed_partition_is_set_aside),
		LEDGER_TEST(a_host_given_to_two_tenants_joins_neither),
		LEDGER_TEST(a_removal_that_is_forgotten_still_holds),
		LEDGER_TEST(all_copies_come_to_agree),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
