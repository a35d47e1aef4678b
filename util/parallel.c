#include "util/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum {
	STEPS_WORTH_A_THREAD = 1 << 18
};

struct parallel_loop {
	void (*body)(void *context, uint32_t index, unsigned worker);
	void *context;
	uint32_t count;
	atomic_uint next_index;
	atomic_uint next_worker;
};

unsigned parallel_workers(unsigned threads, uint64_t steps)
{
	uint64_t useful = MIN(steps / STEPS_WORTH_A_THREAD + 1, MAX_WORKERS);
	cpu_set_t cores;

	if (!threads && useful > 1 && !sched_getaffinity(0, sizeof(cores), &cores))
		threads = CPU_COUNT(&cores);
	return MIN(MAX(threads, 1), useful);
}

static void *work(void *argument)
{
	struct parallel_loop *loop = argument;
	unsigned worker = loop->next_worker++;

	for (uint32_t index; (index = loop->next_index++) < loop->count;)
		loop->body(loop->context, index, worker);
	return NULL;
}

void parallel_for(unsigned workers, uint32_t count,
		  void (*body)(void *context, uint32_t index, unsigned worker), void *context)
{
	struct parallel_loop loop = { .body = body, .context = context, .count = count };
	pthread_t helpers[MAX_WORKERS];
	unsigned started = 0;

	assert(workers <= MAX_WORKERS);
	/* A thread that cannot be started leaves its share to the others. */
	while (started + 1 < MIN(workers, count) &&
	       !pthread_create(&helpers[started], NULL, work, &loop))
		started++;
	work(&loop);
	while (started)
		pthread_join(helpers[--started], NULL);
}
