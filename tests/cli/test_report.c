/* The JSON writer, reports in both forms, and the words of commands. */
#include <math.h>

#include "cli/report.h"
#include "cli/syntax.h"
#include "ctl/columns.h"
#include "tests/support/text_checks.h"

static void json_strings_stay_text(UNUSED void **state)
{
	struct buffer out = { 0 };
	struct json json = { .out = &out, .one_line = true };

	json_open_object(&json, NULL);
	json_text(&json, "a", "\"></script>\\\n\t\x1b[0m\xff\xc3\xa9");
	json_open_array(&json, "b");
	json_double(&json, NULL, NAN);
	json_double(&json, NULL, 0.25);
	json_text(&json, NULL, NULL);
	json_uint(&json, NULL, UINT64_MAX);
	json_end(&json);
	json_end(&json);
	assert_string_equal(
		out.data, "{\"a\": \"\\\">\\u003c/script>\\\\\\n\\t?[0m?\xc3\xa9\", \"b\": [null, "
			  "0.25, null, 18446744073709551615]}\n");
	buffer_free(&out);
}

static void describe(struct report *report)
{
	static const char *const names[] = { "caf\xc3\xa9", "a\nlonger" CELL_SEPARATOR "one" };

	report_text(report, "state", "master");
	report_text(report, "alarm", NULL);
	report_duration(report, "up_for", 1500 * MSEC);
	report_table(report, "nodes");
	for (unsigned i = 0; i < ARRAY_SIZE(names); i++) {
		report_row(report);
		report_text(report, "name", names[i]);
		report_group(report, "cabled_to", "leaf port 1");
		report_uint(report, "port", 1);
		report_close(report);
		report_optional(report, "lane", 3, i);
		report_details(report);
		report_bool(report, "extra", true);
		report_close(report);
	}
	report_close(report);
	report_say(report, "That is all.");
	report_finish(report);
}

static void one_description_yields_text(UNUSED void **state)
{
	struct report report;
	struct buffer aligned = { 0 };

	report_start(&report, false);
	describe(&report);
	columns_align(report.out.data, &aligned);
	assert_string_equal(aligned.data, "state   master\n"
					  "up for  1.5 s\n"
					  "\n"
					  "NAME          CABLED TO    LANE\n"
					  "caf\xc3\xa9          leaf port 1  -\n"
					  "a?longer?one  leaf port 1  3\n"
					  "\n"
					  "That is all.\n");
	buffer_free(&aligned);
	report_free(&report);
}

static void one_description_yields_json(UNUSED void **state)
{
	struct report report;

	report_start(&report, true);
	describe(&report);
	assert_string_equal(report.out.data,
			    "{\n"
			    "  \"state\": \"master\",\n"
			    "  \"alarm\": null,\n"
			    "  \"up_for_seconds\": 1.5,\n"
			    "  \"nodes\": [\n"
			    "    {\"name\": \"caf\xc3\xa9\", \"cabled_to\": {\"port\": 1}, "
			    "\"lane\": null, \"extra\": true},\n"
			    "    {\"name\": \"a\\nlonger?one\", \"cabled_to\": {\"port\": 1}, "
			    "\"lane\": 3, \"extra\": true}\n"
			    "  ]\n"
			    "}\n");
	report_free(&report);
}

static void options_stand_anywhere(UNUSED void **state)
{
	const char *words[] = { "path", "--pkey", "5", "a", "--qos-class=7", "--", "--b" };
	struct request request = { 0 };
	struct error error;

	assert_true(request_parse(&request, words, ARRAY_SIZE(words), &error));
	assert_int_equal(request.command, COMMAND_PATH);
	assert_string_equal(request.operands.at[0], "a");
	assert_string_equal(request.operands.at[1], "--b");
	assert_string_equal(request_option(&request, "--pkey"), "5");
	assert_string_equal(request_option(&request, "--qos-class"), "7");
	assert_null(request_option(&request, "--service-id"));
	request_free(&request);
}

static void wrong_words_are_explained(UNUSED void **state)
{
	static const struct {
		const char *words[4], *complaint;
	} cases[] = {
		{ { NULL }, "no command" },
		{ { "helth" }, "did you mean health?" },
		{ { "partition", "make" }, "use add, remove or set" },
		{ { "path", "a" }, "missing; usage: ibsmctl path FROM TO" },
		{ { "status", "now" }, "too many" },
		{ { "reload", "--dry" }, "unknown option --dry" },
		{ { "reload", "--dry-run=no" }, "takes no value" },
		{ { "events", "--last" }, "needs a value" },
		{ { "events", "--follow", "--follow" }, "twice" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct request request = { 0 };
		struct error error;
		size_t count = 0;

		while (cases[i].words[count])
			count++;
		assert_false(request_parse(&request, cases[i].words, count, &error));
		assert_has(error.text, cases[i].complaint);
		request_free(&request);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(json_strings_stay_text),
		cmocka_unit_test(one_description_yields_text),
		cmocka_unit_test(one_description_yields_json),
		cmocka_unit_test(options_stand_anywhere),
		cmocka_unit_test(wrong_words_are_explained),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
