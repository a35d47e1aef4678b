#include "ctl/dump.h"

#include <errno.h>

#include "util/text.h"

static const char *const commands[][3] = {
	{ "status" },	 { "settings" },
	{ "health" },	 { "verify" },
	{ "drains" },	 { "port", "list" },
	{ "disputes" },	 { "partitions" },
	{ "multicast" }, { "qos" },
	{ "jobs" },	 { "links", "--busiest" },
	{ "metrics" },	 { "events", "--last=4096" },
};

static bool ask(struct remote remote, const char *const *words, struct error *error)
{
	struct request request = { 0 };
	size_t count = words[1] ? 2 : 1;

	remote.json = false;

	bool succeeded = request_parse(&request, words, count, error) &&
			 remote_run(&remote, &request, words, count, error);

	request_free(&request);
	return succeeded;
}

/* A command that fails has something to tell as well. */
static bool add_as_comment(struct remote remote, const char *const *words, struct error *error)
{
	FILE *out = remote.out;
	char *text = NULL;
	size_t length;

	remote.out = open_memstream(&text, &length);
	if (!remote.out)
		return error_set(error, "%s", strerror(errno));

	bool succeeded = ask(remote, words, error);

	if (!succeeded)
		fprintf(remote.out, "It failed: %s\n", error->text);
	fclose(remote.out);
	fprintf(out, "\n#### ibsmctl %s %s\n", words[0], words[1] ? words[1] : "");
	for (char *cursor = text, *line; (line = text_next_line(&cursor));)
		fprintf(out, "#| %s\n", line);
	free(text);
	return succeeded || error->code != ERROR_UNREACHABLE;
}

bool dump_run(const struct remote *remote, struct error *error)
{
	static const char *const topology[] = { "topology", NULL };

	if (!ask(*remote, topology, error) && error->code == ERROR_UNREACHABLE)
		return false;
	if (error->text[0])
		fprintf(stderr, "ibsmctl: warning: the dump has no topology: %s\n", error->text);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!add_as_comment(*remote, commands[i], error))
			return false;
	return (!fflush(remote->out) && !ferror(remote->out)) ||
	       error_set(error, "cannot write the dump: %s", strerror(errno));
}
