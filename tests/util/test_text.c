#include <errno.h>
#include <unistd.h>

#include "tests/support/unit.h"
#include "util/file.h"
#include "util/hostlist.h"
#include "util/log.h"
#include "util/text.h"

static void lines_end_in_any_way(UNUSED void **state)
{
	static const char *const expected[] = { "a", "b", "", "c", "d" };
	char text[] = "a\r\nb\n\nc\rd", *rest = text;

	for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
		assert_string_equal(text_next_line(&rest), expected[i]);
	assert_null(text_next_line(&rest));
}

static void numbers_and_guids_are_read_whole(UNUSED void **state)
{
	static const char *const bad[] = { "", "-1", " 1", "1k", "0x", "18446744073709551616" };
	uint64_t value;

	assert_true(text_parse_number("010", &value) && value == 10);
	assert_true(text_parse_number("0XfF", &value) && value == 255);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_false(text_parse_number(bad[i], &value));
	assert_true(text_parse_guid("0002:c903:0000:00Aa", &value) && value == 0x2c903000000aa);
	assert_false(text_parse_guid("2c903", &value));
	assert_false(text_parse_guid("0002c903000000aa0", &value));
}

static void durations_need_a_unit(UNUSED void **state)
{
	static const char *const bad[] = { "10", "s", "-1s", "1e3s", "0x10s", "5 parsecs" };
	usec_t time;

	assert_true(text_parse_duration("1.5 S", &time) && time == 1500 * MSEC);
	assert_true(text_parse_duration("10min", &time) && time == 10 * MINUTE);
	assert_true(text_parse_duration("0", &time) && time == 0);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_false(text_parse_duration(bad[i], &time));
	assert_string_equal(text_duration(1500 * MSEC).text, "1.5 s");
}

static void only_near_misses_get_a_suggestion(UNUSED void **state)
{
	static const char *const keys[] = { "lmc", "priority", "sweep_interval" };

	assert_string_equal(text_suggest("Sweep-Intervall", keys, 3), "sweep_interval");
	assert_null(text_suggest("colour", keys, 3));
}

static void hostile_bytes_become_one_line_of_utf8(UNUSED void **state)
{
	static const char hostile[] = "a\n\x1b\xc3\xa9\xff\xc0\x80\xe2\x80\xa8z\xe2\x82";
	char clean[sizeof(hostile)];

	text_sanitize(clean, hostile, sizeof(hostile) - 1);
	assert_string_equal(clean, "a??\xc3\xa9??????z??");
}

static bool reads_as_text(const void *bytes, size_t length, size_t limit, struct error *error)
{
	char path[] = "text-XXXXXX";
	struct buffer content = { 0 };

	close(mkstemp(path));
	assert_int_equal(file_replace(path, bytes, length), 0);

	bool read = file_read_text(path, limit, &content, error);

	if (read)
		assert_string_equal(content.data, "ok");
	buffer_free(&content);
	unlink(path);
	return read;
}

static void files_are_read_as_people_save_them(UNUSED void **state)
{
	struct error error;

	assert_true(reads_as_text("\xef\xbb\xbfok", 5, 10, &error));
	assert_false(reads_as_text("\xff\xfeo\0k\0", 6, 10, &error));
	assert_non_null(strstr(error.text, "UTF-16"));
	assert_false(reads_as_text("o\0k", 3, 10, &error));
	assert_non_null(strstr(error.text, "not a text file"));
	assert_false(reads_as_text("ok", 2, 1, &error));
	assert_non_null(strstr(error.text, "limit of 1 bytes"));
	assert_int_equal(file_replace("no-such-folder/file", "", 0), ENOENT);
}

static void a_flood_of_messages_is_counted(UNUSED void **state)
{
	struct log_limit limit = { 0 };
	unsigned passed = 0;

	for (unsigned i = 0; i < 1000; i++)
		passed += log_limit_allows(&limit, i);
	assert_in_range(passed, 1, 99);
	assert_int_equal(limit.suppressed, 1000 - passed);
	assert_true(log_limit_allows(&limit, 2 * MINUTE));
}

static void assert_expands(const char *list, const char *expected, const char *as_ranges)
{
	struct buffer plain = { 0 }, ranges = { 0 };
	label_vec names = { 0 };
	struct error error;

	assert_true(hostlist_expand(list, &names, &error));
	vec_foreach(name, &names)
		buffer_printf(&plain, "%s ", name->text);
	hostlist_write(&names, &ranges);
	assert_string_equal(plain.data, expected);
	assert_string_equal(ranges.data, as_ranges);
	buffer_free(&plain);
	buffer_free(&ranges);
	vec_free(&names);
}

static void host_lists_are_read_and_written(UNUSED void **state)
{
	static const char *const faulty[] = { "a[",    "a]",   "a[]",	    "a[2-1]",
					      "a[1,]", "a[x]", "a[1-70000]" };
	struct error error;

	assert_expands("gpu[070,008-010],login", "gpu070 gpu008 gpu009 gpu010 login ",
		       "gpu[008-010,070],login");
	assert_expands("r[1-2]n[9-10] x", "r1n9 r1n10 r2n9 r2n10 x ", "r1n[9-10],r2n[9-10],x");
	for (size_t i = 0; i < ARRAY_SIZE(faulty); i++) {
		label_vec names = { 0 };

		assert_false(hostlist_expand(faulty[i], &names, &error));
		assert_non_null(strstr(error.text, faulty[i]));
		vec_free(&names);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(host_lists_are_read_and_written),
		cmocka_unit_test(lines_end_in_any_way),
		cmocka_unit_test(numbers_and_guids_are_read_whole),
		cmocka_unit_test(durations_need_a_unit),
		cmocka_unit_test(only_near_misses_get_a_suggestion),
		cmocka_unit_test(hostile_bytes_become_one_line_of_utf8),
		cmocka_unit_test(files_are_read_as_people_save_them),
		cmocka_unit_test(a_flood_of_messages_is_counted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
