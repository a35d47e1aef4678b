/*
 * A fuzz target defines what is declared here, and aborts on a fault. Linked with fuzz_driver.c it
 * is a short seeded test for any compiler. For a guided run, link it with libFuzzer instead:
 *
 *	./configure CC=clang CFLAGS='-g -O1 -fsanitize=address,undefined,fuzzer-no-link'
 *	t=tests/config/fuzz_config
 *	make $t && $t --write-seeds corpus && rm $t
 *	make $t FUZZ_DRIVER=-fsanitize=fuzzer && $t corpus
 */
#pragma once

#include "util/buffer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Appends the valid input with this number, from 0, for the driver to mutate. False at the end. */
bool fuzz_seed(unsigned number, struct buffer *input);

/* How many mutations 'make check' runs. FUZZ_RUNS and FUZZ_SEED in the environment override. */
extern const unsigned fuzz_runs;

/* For targets that parse text: a string to free(). */
static inline char *fuzz_text(const uint8_t *data, size_t size)
{
	struct buffer text = { 0 };

	buffer_add(&text, data, size);
	return text.data;
}
