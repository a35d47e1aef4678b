#include "tests/support/control_fixture.h"

#include <stdio.h>
#include <unistd.h>

#include "cli/report.h"

static void attach(struct testbed_manager *manager)
{
	struct control_fixture *fixture = manager->extra;

	fixture->health = health_create(manager->sm);
	fixture->console = console_create(&(struct console_setup){
		manager->sm, manager->sa, fixture->health, &fixture->source });
}

static void detach(struct testbed_manager *manager)
{
	struct control_fixture *fixture = manager->extra;

	console_destroy(fixture->console);
	health_destroy(fixture->health);
}

struct testbed *fixture_testbed(const char *shape)
{
	struct testbed *bed = testbed_create(shape, 1);

	bed->with_sa = true;
	bed->attach = attach;
	bed->detach = detach;
	return bed;
}

void fixture_write_config(struct control_fixture *fixture, const char *config)
{
	FILE *file = fopen(fixture->path, "w");

	assert_non_null(file);
	fputs(config, file);
	fclose(file);
}

static void start(struct control_fixture *fixture)
{
	struct error error;
	struct config *config = config_load(&fixture->source, &error);

	if (!config)
		fail_msg("%s", error.text);
	manager_start(fixture->manager, config);
}

struct control_fixture *fixture_open(struct testbed *bed, const char *port, const char *config)
{
	struct control_fixture *fixture = xcalloc(1, sizeof(*fixture));

	snprintf(fixture->path, sizeof(fixture->path), "/tmp/ibsm-conf.XXXXXX");
	close(mkstemp(fixture->path));
	fixture->source.path = fixture->path;
	fixture->manager = manager_at(bed, testbed_port(bed, port));
	fixture->manager->extra = fixture;
	fixture_write_config(fixture, config);
	manager_enrol(fixture->manager);
	start(fixture);
	return fixture;
}

struct control_fixture *fixture_on(const char *shape, const char *config)
{
	struct control_fixture *fixture = fixture_open(fixture_testbed(shape), "host0", config);

	testbed_settle(fixture->manager->bed);
	return fixture;
}

void fixture_restart(struct control_fixture *fixture)
{
	manager_kill(fixture->manager);
	start(fixture);
	testbed_settle(fixture->manager->bed);
}

void fixture_close(struct control_fixture *fixture)
{
	struct testbed *bed = fixture->manager->bed;

	vec_foreach(manager, &bed->managers) {
		struct control_fixture *each = (*manager)->extra;

		manager_kill(*manager);
		unlink(each->path);
		buffer_free(&each->answer);
		free(each);
	}
	testbed_destroy(bed);
}

static bool take_output(struct caller *caller, const char *data, size_t length)
{
	struct errand *errand = container_of(caller, struct errand, caller);

	buffer_add(&errand->output, data, length);
	for (char *at = errand->output.data; (at = strchr(at, *CELL_SEPARATOR));)
		*at = '|';
	return !errand->slow;
}

static void take_outcome(struct caller *caller, const char *failure)
{
	struct errand *errand = container_of(caller, struct errand, caller);

	errand->call = NULL;
	error_set(&errand->failure, "%s", failure ? failure : "");
}

void errand_start(struct errand *errand, struct control_fixture *fixture, const char *command)
{
	static const char json[] = "--json ";

	errand->caller.json = !strncmp(command, json, strlen(json));
	errand->caller.write = take_output;
	errand->caller.finish = take_outcome;
	buffer_puts(&errand->output, "");

	char *words = xstrdup(command + (errand->caller.json ? strlen(json) : 0));
	size_t length = strlen(words) + 1;

	for (size_t i = 0; i < length; i++)
		words[i] = words[i] == ' ' ? '\0' : words[i];
	errand->call = console_call(fixture->console, &errand->caller, words, length);
	free(words);
}

void errand_wait(struct errand *errand, struct control_fixture *fixture)
{
	struct lab *lab = fixture->manager->bed->lab;

	for (usec_t deadline = lab->now + 5 * MINUTE; errand->call;) {
		call_resume(errand->call);
		assert_true(lab_step(lab, deadline));
	}
}

PRINTF_LIKE(3, 0)
static const char *run(struct control_fixture *fixture, bool must_fail, const char *format,
		       va_list args)
{
	struct errand errand = { 0 };

	buffer_truncate(&fixture->answer, 0);
	buffer_vprintf(&fixture->answer, format, args);
	errand_start(&errand, fixture, fixture->answer.data);
	errand_wait(&errand, fixture);
	if (must_fail != (errand.failure.text[0] != '\0'))
		fail_msg("%s: %s", fixture->answer.data,
			 must_fail ? "succeeded" : errand.failure.text);
	buffer_truncate(&fixture->answer, 0);
	buffer_puts(&fixture->answer, must_fail ? errand.failure.text : errand.output.data);
	buffer_free(&errand.output);
	return fixture->answer.data;
}

const char *fixture_ask(struct control_fixture *fixture, const char *format, ...)
{
	va_list args;

	va_start(args, format);

	const char *answer = run(fixture, false, format, args);

	va_end(args);
	return answer;
}

const char *fixture_refusal(struct control_fixture *fixture, const char *format, ...)
{
	va_list args;

	va_start(args, format);

	const char *answer = run(fixture, true, format, args);

	va_end(args);
	return answer;
}
