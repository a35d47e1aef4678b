/* The manual page and the example files agree with the table of options. */
#include <ctype.h>

#include "config/options.h"
#include "qos/vls.h"
#include "tests/support/config_fixture.h"
#include "util/file.h"

static char *read_source(const char *name)
{
	char *path = xasprintf("%s/%s", getenv("srcdir") ? getenv("srcdir") : ".", name);
	struct buffer text = { 0 };

	assert_int_equal(file_read(path, 1 << 20, &text), 0);
	free(path);
	return text.data;
}

/* A copy of the text from 'start' up to the next 'end'; empty if there is no 'start'. */
static char *part_of(const char *text, const char *start, const char *end)
{
	const char *from = strstr(text, start), *to = from ? strstr(from + 1, end) : NULL;

	if (!from)
		return xstrdup("");
	return xasprintf("%.*s", (int)(to ? (size_t)(to - from) : strlen(from)), from);
}

static unsigned count_of(const char *text, const char *word)
{
	unsigned count = 0;

	for (; (text = strstr(text, word)); text++)
		count++;
	return count;
}

static bool manual_describes(const char *manual, const struct config_option *option)
{
	char *section = part_of(
		manual, text_label(".Ss [%s", config_sections[option->section]).text, "\n.S");
	char *item = part_of(section, text_label(".It Ic %s ", option->key).text, "\n.It Ic");
	const char *initial = option->initial ? option->initial : "";
	struct label statement =
		text_label("Default:\n.Li %s%s .", initial, strchr(initial, ':') ? "\\&" : "");
	bool described = *item && (!*initial || strstr(item, statement.text));

	free(section);
	free(item);
	return described;
}

static void the_manual_has_every_option_and_its_default(UNUSED void **state)
{
	char *manual = read_source("man/ibsmd.conf.5");
	struct config_option planted = config_options[1];

	for (size_t i = 0; i < config_option_count; i++)
		if (!manual_describes(manual, &config_options[i]))
			fail_msg("[%s] %s", config_sections[config_options[i].section],
				 config_options[i].key);
	assert_int_equal(count_of(manual, "\n.It Ic "), config_option_count);
	planted.initial = "7";
	assert_false(manual_describes(manual, &planted));
	free(manual);
}

static bool example_sets(const struct document *example, const struct config_option *option)
{
	bool shows_default = option->initial && option->section < SECTION_GROUP;

	vec_foreach(section, &example->sections)
		vec_foreach(entry, &section->entries)
			if (!strcmp(section->kind, config_sections[option->section]) &&
			    !strcmp(entry->key, option->key))
				return !shows_default || !strcmp(entry->value, option->initial);
	return false;
}

static void the_example_has_every_option_and_its_default(UNUSED void **state)
{
	char *text = read_source("etc/ibsmd.conf");
	struct document example = { 0 };
	struct error error;

	config_free(parsed(text));
	for (char *at = text; (at = strstr(at, "\n#")); at++)
		if (isalnum((unsigned char)at[2]) || at[2] == '[')
			at[1] = '\n';
	assert_true(document_parse(&example, text, "ibsmd.conf", &error));
	for (size_t i = 0; i < config_option_count; i++)
		if (!example_sets(&example, &config_options[i]))
			fail_msg("[%s] %s", config_sections[config_options[i].section],
				 config_options[i].key);

	/* All of it is valid together, but for what needs files that do not exist. */
	strstr(text, "\nm_key_file")[1] = '#';
	strstr(text, "\ncredentials_file")[1] = '#';
	strstr(text, "\nlisten = 9316")[1] = '#';
	config_free(parsed(text));
	document_free(&example);
	free(text);
}

static void the_example_policies_are_met_on_a_common_port(UNUSED void **state)
{
	static const char *const names[] = { "etc/ai-cluster.conf", "etc/multi-tenant.conf" };
	const struct port_shape shape = { ROLE_ADAPTER, 4, 8, 8, MTU_4096 };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		char *text = read_source(names[i]);
		struct config *config = parsed(text);
		struct vl_tables tables;
		struct error warning;

		vls_compile(config->qos, &shape, &tables, &warning);
		assert_true(tables.has_arbitration);
		assert_string_equal(warning.text, "");
		config_free(config);
		free(text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_manual_has_every_option_and_its_default),
		cmocka_unit_test(the_example_has_every_option_and_its_default),
		cmocka_unit_test(the_example_policies_are_met_on_a_common_port),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
