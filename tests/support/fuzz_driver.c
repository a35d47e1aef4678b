/*
 * Runs a fuzz target on seeded mutations of its own valid inputs, or on the files named. A seed
 * always gives the same inputs; FUZZ_SAVE names a file that is left holding the one that failed.
 */
#include <stdio.h>
#include <sys/stat.h>

#include "tests/support/fuzz.h"
#include "util/file.h"
#include "util/hash.h"
#include "util/text.h"
#include "util/vec.h"

enum {
	MAX_FILE_SIZE = 1 << 20,
	MAX_MUTATIONS = 6,
	MAX_SPLICE = 48
};

static VEC(struct buffer) seeds;

static void replace(struct buffer *input, size_t at, size_t removed, const void *data,
		    size_t length)
{
	struct buffer result = { 0 };

	removed = MIN(removed, input->length - at);
	buffer_add(&result, input->data, at);
	buffer_add(&result, data, length);
	buffer_add(&result, input->data + at + removed, input->length - at - removed);
	buffer_free(input);
	*input = result;
}

static void mutate(struct buffer *input, struct rng *rng)
{
	static const char *const tokens[] = {
		"0",	 "-1", "255", "256", "65536", "0x", "4294967296", "0xffffffffffffffff",
		"1e999", "\n", "\r",  " ",   "\"",    ",",  ";",	  ":",
		"=",	 "-",  "/",   "#",   "[",     "]",  "\\",	  "%s",
	};
	static const uint8_t edges[] = { 0x00, 0x01, 0x7f, 0x80, 0xff };
	const struct buffer *donor = &seeds.at[rng_below(rng, seeds.count)];
	const char *token = tokens[rng_below(rng, ARRAY_SIZE(tokens))];
	size_t at = rng_below(rng, input->length + 1), from = rng_below(rng, donor->length + 1);
	size_t wish = 1 + rng_below(rng, MAX_SPLICE), span = MIN(wish, donor->length - from);
	uint8_t byte = input->data[at] ^ 1 << rng_below(rng, 8);

	/* Most keep the length, so that inputs with a fixed layout stay mostly valid. */
	switch (rng_below(rng, 8)) {
	case 0:
		replace(input, at, 1, &edges[rng_below(rng, ARRAY_SIZE(edges))], 1);
		break;
	case 1:
		replace(input, at, span, donor->data + from, span);
		break;
	case 2:
		replace(input, at, 0, donor->data + from, span);
		break;
	case 3:
		replace(input, at, rng_below(rng, 3), token, strlen(token));
		break;
	case 4:
		replace(input, at, rng_chance(rng, 0.1) ? input->length : span, "", 0);
		break;
	default:
		replace(input, at, 1, &byte, 1);
	}
}

/* The copy has no slack, so a sanitizer sees any read past the end. */
static void run(const struct buffer *input)
{
	uint8_t *exact = xmemdup(input->data, input->length);

	LLVMFuzzerTestOneInput(exact, input->length);
	free(exact);
}

static uint64_t setting(const char *name, uint64_t otherwise)
{
	const char *text = getenv(name);
	uint64_t value;

	return text && text_parse_number(text, &value) ? value : otherwise;
}

static int run_mutations(void)
{
	uint64_t runs = setting("FUZZ_RUNS", fuzz_runs);
	struct rng rng = { setting("FUZZ_SEED", 1) };
	const char *save = getenv("FUZZ_SAVE");

	fprintf(stderr, "FUZZ_SEED=%" PRIu64 " FUZZ_RUNS=%" PRIu64 "\n", rng.state, runs);
	vec_foreach(seed, &seeds)
		run(seed);
	while (runs--) {
		const struct buffer *seed = &seeds.at[rng_below(&rng, seeds.count)];
		struct buffer input = { 0 };

		buffer_add(&input, seed->data, seed->length);
		for (unsigned n = 1 + rng_below(&rng, 1 + rng_below(&rng, MAX_MUTATIONS)); n--;)
			mutate(&input, &rng);
		if (save)
			file_replace(save, input.data, input.length);
		run(&input);
		buffer_free(&input);
	}
	return EXIT_SUCCESS;
}

static int fail(const char *path, int failure)
{
	fprintf(stderr, "%s: %s\n", path, strerror(failure));
	return EXIT_FAILURE;
}

static int write_seeds(const char *folder)
{
	int failure = 0;

	mkdir(folder, 0777);
	for (uint32_t i = 0; i < seeds.count && !failure; i++) {
		char *path = xasprintf("%s/seed-%u", folder, i);

		failure = file_replace(path, seeds.at[i].data, seeds.at[i].length);
		free(path);
	}
	return failure ? fail(folder, failure) : EXIT_SUCCESS;
}

static int replay(char **paths)
{
	for (; *paths; paths++) {
		struct buffer input = { 0 };
		int failure = file_read(*paths, MAX_FILE_SIZE, &input);

		if (!failure)
			run(&input);
		buffer_free(&input);
		if (failure)
			return fail(*paths, failure);
	}
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	struct buffer seed = { 0 };

	for (; fuzz_seed(seeds.count, &seed); seed = (struct buffer){ 0 })
		vec_push(&seeds, seed);
	buffer_free(&seed);
	assert(seeds.count);
	if (argc == 3 && !strcmp(argv[1], "--write-seeds"))
		return write_seeds(argv[2]);
	return argc > 1 ? replay(argv + 1) : run_mutations();
}
