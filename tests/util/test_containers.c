#include "tests/support/unit.h"
#include "util/buffer.h"
#include "util/codec.h"
#include "util/hash.h"
#include "util/map.h"
#include "util/timer.h"

enum {
	KEYS = 300,
	STEPS = 20000,
	TIMERS = 100
};

static void map_agrees_with_an_array(UNUSED void **state)
{
	struct rng rng = { 1 };
	struct map map = { 0 };
	uint32_t model[KEYS], count = 0;

	memset(model, 0xff, sizeof(model));
	for (uint32_t step = 0; step < STEPS; step++) {
		uint32_t key = rng_below(&rng, KEYS), probe = rng_below(&rng, KEYS);

		model[key] = rng_chance(&rng, 0.5) ? step : NONE;
		if (model[key] == NONE)
			map_remove(&map, key);
		else
			map_put(&map, key, step);
		assert_int_equal(map_get(&map, probe), model[probe]);
	}
	map_foreach(slot, &map) {
		assert_int_equal(slot->value, model[slot->key]);
		count++;
	}
	assert_int_equal(count, map.count);
	map_free(&map);
}

struct alarm_clock {
	struct timer timer;
	struct timer_queue *queue;
	unsigned rings;
};

static const struct timer *last_fired;

static void ring(struct timer *timer)
{
	if (last_fired)
		assert_true(last_fired->deadline < timer->deadline ||
			    (last_fired->deadline == timer->deadline &&
			     last_fired->sequence < timer->sequence));
	last_fired = timer;
	container_of(timer, struct alarm_clock, timer)->rings++;
}

static void timers_fire_in_order_unless_cancelled(UNUSED void **state)
{
	struct alarm_clock clocks[TIMERS] = { 0 };
	struct timer_queue queue = { 0 };
	struct rng rng = { 2 };
	bool set[TIMERS] = { 0 };

	for (unsigned step = 0; step < STEPS; step++) {
		uint32_t i = rng_below(&rng, TIMERS);

		clocks[i].timer.fire = ring;
		set[i] = rng_chance(&rng, 0.7);
		if (set[i])
			timer_set(&queue, &clocks[i].timer, rng_below(&rng, 30));
		else
			timer_cancel(&queue, &clocks[i].timer);
	}
	timer_queue_run(&queue, 30);
	for (unsigned i = 0; i < TIMERS; i++)
		assert_int_equal(clocks[i].rings, set[i]);
	assert_int_equal(timer_queue_next(&queue), NEVER);
	timer_queue_free(&queue);
}

static void ring_and_rewind(struct timer *timer)
{
	struct alarm_clock *clock = container_of(timer, struct alarm_clock, timer);

	clock->rings++;
	timer_set(clock->queue, timer, 0);
}

static void a_timer_that_sets_itself_does_not_hold_the_loop(UNUSED void **state)
{
	struct timer_queue queue = { 0 };
	struct alarm_clock clock = { .timer.fire = ring_and_rewind, .queue = &queue };

	timer_set(&queue, &clock.timer, 0);
	timer_queue_run(&queue, 5);
	assert_int_equal(clock.rings, 1);
	timer_queue_free(&queue);
}

static void buffer_grows_in_the_middle_of_a_format(UNUSED void **state)
{
	struct buffer buffer = { 0 };

	assert_string_equal(buffer_text(&buffer), "");
	buffer_puts(&buffer, "a");
	buffer_printf(&buffer, "%500d|", 7);
	assert_int_equal(buffer.length, 502);
	assert_string_equal(buffer.data + 499, " 7|");
	buffer_truncate(&buffer, 1);
	assert_string_equal(buffer.data, "a");
	buffer_free(&buffer);
}

/* Stored checksums depend on this never changing. */
static void the_hash_matches_its_published_vector(UNUSED void **state)
{
	assert_int_equal(hash_bytes("foobar", 6), 0x85944171f73967e8);
}

static void a_record_comes_back_whole_or_spoils_its_decoder(UNUSED void **state)
{
	struct buffer record = { 0 };
	char text[6];

	encode_u16(&record, 0x1234);
	encode_text(&record, "hello");
	encode_u64(&record, UINT64_MAX - 1);
	for (size_t length = 0; length <= record.length; length++) {
		struct decoder in = decoder_of(record.data, length);
		uint16_t first = decode_u16(&in);

		decode_text(&in, text, sizeof(text));

		uint64_t last = decode_u64(&in);

		assert_int_equal(decoder_is_done(&in), length == record.length);
		assert_int_equal(first, length < 2 ? 0 : 0x1234);
		assert_int_equal(last, length < record.length ? 0 : UINT64_MAX - 1);
	}
	assert_string_equal(text, "hello");

	struct decoder too_long = decoder_of(record.data + 2, 9), too_many = too_long;

	decode_text(&too_long, text, 5);
	assert_true(too_long.spoilt);
	assert_int_equal(decode_count(&too_many, 2), 0);
	assert_true(too_many.spoilt);
	buffer_free(&record);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(map_agrees_with_an_array),
		cmocka_unit_test(timers_fire_in_order_unless_cancelled),
		cmocka_unit_test(a_timer_that_sets_itself_does_not_hold_the_loop),
		cmocka_unit_test(buffer_grows_in_the_middle_of_a_format),
		cmocka_unit_test(the_hash_matches_its_published_vector),
		cmocka_unit_test(a_record_comes_back_whole_or_spoils_its_decoder),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
