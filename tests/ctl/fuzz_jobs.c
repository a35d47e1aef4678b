/* Files of jobs. A job that is accepted has ports of the fabric, and none of them twice. */
#include "ctl/plan_jobs.h"
#include "fabric/topology.h"
#include "tests/support/fuzz.h"

const unsigned fuzz_runs = 1000;

bool fuzz_seed(unsigned number, struct buffer *input)
{
	buffer_puts(input, "# jobs\r\n17 host[0-3,5] 0x0200c90300000011\nb.2\thost7,host7 gone\n");
	return !number;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_text(data, size);
	struct fabric fabric = { 0 };
	job_vec jobs = { 0 };
	struct error error;

	topology_load("fat2,radix=4", &fabric, &error);
	plan_jobs_parse(text, "f", PATTERN_RING, &(struct names){ 0 }, &fabric, &jobs, &error);
	vec_foreach(job, &jobs) {
		struct map seen = { 0 };

		vec_foreach(member, &job->members) {
			assert(map_get(&fabric.port_by_guid, member->guid) != NONE);
			map_put(&seen, member->guid, true);
		}
		assert(seen.count == job->members.count);
		map_free(&seen);
	}
	jobs_free(&jobs);
	fabric_free(&fabric);
	free(text);
	return 0;
}
