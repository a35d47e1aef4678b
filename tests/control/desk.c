#include "tests/control/desk.h"

#include <stdio.h>
#include <unistd.h>

#include "cli/report.h"

static void attach(struct manager *manager)
{
	struct desk *desk = manager->extra;

	desk->health = health_create(manager->sm);
	desk->console = console_create(
		&(struct console_setup){ manager->sm, manager->sa, desk->health, &desk->source });
}

static void detach(struct manager *manager)
{
	struct desk *desk = manager->extra;

	console_destroy(desk->console);
	health_destroy(desk->health);
}

struct testbed *desk_testbed(const char *shape)
{
	struct testbed *bed = testbed_create(shape, 1);

	bed->with_sa = true;
	bed->attach = attach;
	bed->detach = detach;
	return bed;
}

void desk_write_config(struct desk *desk, const char *config)
{
	FILE *file = fopen(desk->path, "w");

	assert_non_null(file);
	fputs(config, file);
	fclose(file);
}

static void start(struct desk *desk)
{
	struct error error;
	struct config *config = config_load(&desk->source, &error);

	if (!config)
		fail_msg("%s", error.text);
	manager_start(desk->manager, config);
}

struct desk *desk_open(struct testbed *bed, const char *port, const char *config)
{
	struct desk *desk = xcalloc(1, sizeof(*desk));

	snprintf(desk->path, sizeof(desk->path), "/tmp/ibsm-desk.XXXXXX");
	close(mkstemp(desk->path));
	desk->source.path = desk->path;
	desk->manager = manager_at(bed, testbed_port(bed, port));
	desk->manager->extra = desk;
	desk_write_config(desk, config);
	start(desk);
	return desk;
}

struct desk *desk_on(const char *shape, const char *config)
{
	struct desk *desk = desk_open(desk_testbed(shape), "host0", config);

	testbed_settle(desk->manager->bed);
	return desk;
}

void desk_restart(struct desk *desk)
{
	manager_kill(desk->manager);
	start(desk);
	testbed_settle(desk->manager->bed);
}

void desk_close(struct desk *desk)
{
	struct testbed *bed = desk->manager->bed;

	vec_foreach(manager, &bed->managers) {
		struct desk *each = (*manager)->extra;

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

void errand_start(struct errand *errand, struct desk *desk, const char *command)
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
	errand->call = console_call(desk->console, &errand->caller, words, length);
	free(words);
}

void errand_wait(struct errand *errand, struct desk *desk)
{
	struct lab *lab = desk->manager->bed->lab;

	for (usec_t deadline = lab->now + 5 * MINUTE; errand->call;) {
		call_resume(errand->call);
		assert_true(lab_step(lab, deadline));
	}
}

PRINTF_LIKE(3, 0)
static const char *run(struct desk *desk, bool must_fail, const char *format, va_list args)
{
	struct errand errand = { 0 };

	buffer_truncate(&desk->answer, 0);
	buffer_vprintf(&desk->answer, format, args);
	errand_start(&errand, desk, desk->answer.data);
	errand_wait(&errand, desk);
	if (must_fail != (errand.failure.text[0] != '\0'))
		fail_msg("%s: %s", desk->answer.data,
			 must_fail ? "succeeded" : errand.failure.text);
	buffer_truncate(&desk->answer, 0);
	buffer_puts(&desk->answer, must_fail ? errand.failure.text : errand.output.data);
	buffer_free(&errand.output);
	return desk->answer.data;
}

const char *desk_ask(struct desk *desk, const char *format, ...)
{
	va_list args;

	va_start(args, format);

	const char *answer = run(desk, false, format, args);

	va_end(args);
	return answer;
}

const char *desk_refusal(struct desk *desk, const char *format, ...)
{
	va_list args;

	va_start(args, format);

	const char *answer = run(desk, true, format, args);

	va_end(args);
	return answer;
}
