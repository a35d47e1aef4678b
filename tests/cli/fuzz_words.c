/* Fuzzes the node-name map, and the words of a command, which are the input cut at each NUL. */
#include "cli/syntax.h"
#include "cli/target.h"
#include "tests/support/fuzz.h"

const unsigned fuzz_runs = 20000;

bool fuzz_seed(unsigned number, struct buffer *input)
{
	static const char path[] = "path\0a:1\0b port 2\0--pkey=5\0--qos-class\0007";
	static const char member[] = "member\0add\0p\0000x1/2\0--membership\0both\0--\0--x";

	if (number == 0)
		buffer_puts(input, "# map\n0x1a \"leaf 1\" # top\r\n0000:0000:0000:001b spine\n");
	else if (number == 1)
		buffer_add(input, path, sizeof(path));
	else if (number == 2)
		buffer_add(input, member, sizeof(member));
	return number <= 2;
}

static void parse_words(const char *text, size_t size)
{
	VEC(const char *) words = { 0 };
	struct request request = { 0 };
	struct error error;
	unsigned port;

	for (size_t at = 0; at < size; at += strlen(text + at) + 1) {
		vec_push(&words, text + at);
		assert(target_split_port(text + at, &port) <= strlen(text + at));
	}
	if (request_parse(&request, words.at, words.count, &error))
		assert(request.operands.count >= command_syntax[request.command].min_operands &&
		       request.operands.count <= command_syntax[request.command].max_operands);
	request_free(&request);
	vec_free(&words);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_text(data, size);
	struct names names = { 0 };
	struct error error;

	parse_words(text, size);
	names_parse(&names, text, "map", &error);
	vec_foreach(name, &names.texts)
		assert(**name && !strpbrk(*name, "\r\n\t\x1b"));
	names_free(&names);
	free(text);
	return 0;
}
