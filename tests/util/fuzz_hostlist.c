/* Host lists. What is accepted can be written as ranges, and those read back as the same names. */
#include "tests/support/fuzz.h"
#include "util/hostlist.h"

const unsigned fuzz_runs = 2000;

static const char *const seeds[] = { "gpu[001-064,070],login1", "r[1-2]n[8-11]-ib a,b",
				     "n[09-10,9]" };

bool fuzz_seed(unsigned number, struct buffer *input)
{
	if (number < ARRAY_SIZE(seeds))
		buffer_puts(input, seeds[number]);
	return number < ARRAY_SIZE(seeds);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_text(data, size);
	label_vec names = { 0 }, again = { 0 };
	struct buffer ranges = { 0 };
	struct error error;

	if (hostlist_expand(text, &names, &error)) {
		hostlist_write(&names, &ranges);

		bool is_read = hostlist_expand(buffer_text(&ranges), &again, &error);

		assert(is_read && again.count == names.count);
		for (uint32_t i = 0; i < names.count; i++)
			assert(!strcmp(names.at[i].text, again.at[i].text));
	}
	vec_free(&names);
	vec_free(&again);
	buffer_free(&ranges);
	free(text);
	return 0;
}
