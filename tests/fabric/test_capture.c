/* A dump reads the same whatever a terminal did to it, and never reads if part of it is lost. */
#include "fabric/topology.h"
#include "tests/support/unit.h"

static const char records[] =
	"#\n# Topology file: generated on a Monday\n#\n\n"
	"vendid=0x2c9\ndevid=0xd2f0\nsysimgguid=0xa00\nswitchguid=0xa00(a00)\n"
	"Switch\t8 \"S-0000000000000a00\"\t\t# \"rack 1: top switch\" enhanced port 0 lid 113 lmc "
	"0\n"
	"[1]\t\"H-0000000000000b00\"[1](b01) \t\t# \"first node mlx5_0\" lid 21 4xFDR10\n"
	"[2]\t\"H-0000000000000c00\"[1](c01) \t\t# \"the second node, with a long name\" lid 1 "
	"2xNDR\n"
	"\nvendid=0x2c9\ndevid=0x1021\nsysimgguid=0xb00\ncaguid=0xb00\n"
	"Ca\t1 \"H-0000000000000b00\"\t\t# \"first node mlx5_0\"\n"
	"[1](b01) \t\"S-0000000000000a00\"[1]\t\t# lid 21 lmc 0 \"rack 1: top switch\" lid 113 "
	"4xFDR10\n"
	"\nvendid=0x2c9\ndevid=0x1021\nsysimgguid=0xc00\ncaguid=0xc00\n"
	"Ca\t1 \"H-0000000000000c00\"\t\t# \"the second node, with a long name\"\n"
	"[1](c01) \t\"S-0000000000000a00\"[2]\t\t# lid 1 lmc 0 \"rack 1: top switch\" lid 113 "
	"2xNDR\n";

static const char listing[] =
	"CA    21  1 0x0000000000000b01 4x EDR - SW     3  1 0x0000000000000a00 ( 'first 1' - "
	"'top' "
	")\n"
	"SW     3  3 0x0000000000000a00 4x ???                                    'top'\n"
	"SW     3  2 0x0000000000000a00 4x HDR - CA    22  1 0x0000000000000c01 ( 'top' - 'n 2' "
	")\n"
	"SW     3  1 0x0000000000000a00 4x EDR - CA    21  1 0x0000000000000b01 ( 'top' - 'first "
	"1' "
	")\n"
	"CA    22  1 0x0000000000000c01 4x HDR - SW     3  2 0x0000000000000a00 ( 'n 2' - 'top' "
	")\n";

static const char *const dumps[] = { records, listing };

/* The fabric that the text gives, written out again, or else the error. */
static char *reading_of(const char *text)
{
	char *copy = xstrdup(text);
	struct fabric fabric = { 0 };
	struct buffer out = { 0 };
	struct error error;

	if (!topology_parse(copy, "f", &fabric, &error))
		buffer_puts(&out, error.text);
	for (uint32_t node = 0; node < fabric.nodes.count; node++)
		topology_write_node(&fabric, node, &out);
	fabric_free(&fabric);
	free(copy);
	return out.data;
}

/* Frees the captured text. */
static void assert_reads_as(char *captured, const char *dump)
{
	char *got = reading_of(captured), *clean = reading_of(dump);

	assert_non_null(strstr(clean, "vendid"));
	if (strcmp(got, clean) != 0)
		fail_msg("%.300s\nis the reading of\n%s", got, captured);
	free(captured);
	free(got);
	free(clean);
}

static void assert_refused(char *captured)
{
	char *got = reading_of(captured);

	if (strncmp(got, "f:", 2) != 0)
		fail_msg("%s\nwas accepted", captured);
	free(captured);
	free(got);
}

static char *with_insertion(const char *dump, size_t at, const char *text)
{
	return xasprintf("%.*s%s%s", (int)at, dump, text, dump + at);
}

static void anything_may_surround_a_dump(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "op@head:~$ sudo ibnetdiscover\n[sudo] password for op:\n", "op@head:~$ " },
		{ "[12:01:07 op@head ~]$ ibnetdiscover\n", "[1]+  Done  sleep 9\n" },
		{ "Script started on Monday [TERM=\"xterm\"]\n\x1b]0;op@head: ~\a\x1b[?2004h$ "
		  "ibnx\b\x1b[K\n",
		  "$ exit\nexit\n\nScript done on Monday [COMMAND_EXIT_CODE=\"0\"]\n" },
		{ "Here is our fabric:\n```\n", "```\nThanks\n" },
		{ "", "\nreal\t0m1.2s\n\xe2\x9d\xaf \nlogout\nConnection to head closed.\n" },
	};

	for (size_t d = 0; d < ARRAY_SIZE(dumps); d++)
		for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
			assert_reads_as(xasprintf("%s%s%s", cases[i][0], dumps[d], cases[i][1]),
					dumps[d]);
}

static void marks_and_messages_may_come_between_lines(UNUSED void **state)
{
	static const char *const marks[] = {
		"\x1b[7m--More--(42%)\x1b[27m\r\x1b[K",
		"--More--\b\b\b\b\b\b\b\b        \b\b\b\b\b\b\b\b",
		"--More--(42%)",
		" -- More -- \n",
		":\x1b[K\r\x1b[K",
		"lines 1-23\n",
		"[root@head ~]# \n",
		"\x1b[7msite.topo\x1b[27m\x1b[K\r\x1b[K",
		"/build/query_smp.c:199; umad (DR path 0,1 Attr 0x11:0) bad\nstatus 110\n",
		"\nMessage from syslogd@head at noon ...\n kernel: a warning\n",
	};

	for (size_t d = 0; d < ARRAY_SIZE(dumps); d++)
		for (const char *end = dumps[d]; (end = strchr(end, '\n')); end++)
			for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
				assert_reads_as(
					with_insertion(dumps[d], end + 1 - dumps[d], marks[i]),
					dumps[d]);
}

static void colours_and_warnings_may_come_anywhere(UNUSED void **state)
{
	static const char *const texts[] = { "\x1b[01;31m\x1b[K\x1b(B",
					     "ibwarn: [7] mad_rpc: failed\nibwarn: [7] again\n" };

	for (size_t d = 0; d < ARRAY_SIZE(dumps); d++)
		for (size_t at = 0; dumps[d][at]; at++)
			for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
				assert_reads_as(with_insertion(dumps[d], at, texts[i]), dumps[d]);
}

static void end_row(struct buffer *screen, bool trim, const char *line_end)
{
	while (trim && screen->length && screen->data[screen->length - 1] == ' ')
		buffer_truncate(screen, screen->length - 1);
	buffer_puts(screen, line_end);
}

/* As it is copied off a screen of this width. */
static char *on_screen(const char *dump, unsigned width, bool trim, const char *line_end)
{
	struct buffer screen = { 0 };
	unsigned column = 0;

	for (const char *c = dump; *c; c++) {
		if (*c == '\n' || column == width) {
			buffer_printf(&screen, "%*s", width - column, "");
			end_row(&screen, trim, line_end);
			column = 0;
		}
		if (*c == '\n')
			continue;
		do {
			buffer_add(&screen, *c == '\t' ? " " : c, 1);
			column++;
		} while (*c == '\t' && column % 8 && column < width);
	}
	return screen.data;
}

static void lines_may_be_wrapped_and_padded(UNUSED void **state)
{
	for (size_t d = 0; d < ARRAY_SIZE(dumps); d++) {
		for (unsigned width = 60; width <= 120; width++) {
			assert_reads_as(on_screen(dumps[d], width, false, "\r\r\n"), dumps[d]);
			assert_reads_as(on_screen(dumps[d], width, true, "\n"), dumps[d]);
			assert_reads_as(on_screen(dumps[d], width, true, "\r"), dumps[d]);
		}
	}
}

static void a_dump_that_is_cut_short_is_refused(UNUSED void **state)
{
	for (int length = 0; length < (int)strlen(records) - 1; length++) {
		assert_refused(xasprintf("%.*s", length, records));
		assert_refused(xasprintf("%.*s\nop@head:~$ ", length, records));
	}
	for (int length = 0; length < (int)strlen(listing) - 3; length++)
		assert_refused(xasprintf("%.*s", length, listing));
}

static void a_lost_link_is_named(UNUSED void **state)
{
	const char *lost = strstr(records, "[1](b01) \t\"S");
	char *text = xasprintf("%.*s%s", (int)(lost - records), records, strchr(lost, '\n'));
	char *got = reading_of(text);

	assert_string_equal(got, "f:10: the other end of this link, first node mlx5_0 port 1, has "
				 "no line; is the file whole?");
	free(text);
	free(got);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(anything_may_surround_a_dump),
		cmocka_unit_test(marks_and_messages_may_come_between_lines),
		cmocka_unit_test(colours_and_warnings_may_come_anywhere),
		cmocka_unit_test(lines_may_be_wrapped_and_padded),
		cmocka_unit_test(a_dump_that_is_cut_short_is_refused),
		cmocka_unit_test(a_lost_link_is_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
