#include "sm/state/job_book.h"

#include "util/hash.h"

enum job_field {
	FIELD_GUID,
	FIELD_DATE,
	FIELD_RAIL,
	FIELD_RANK,
	FIELD_HOST,
	FIELD_COUNT
};

static uint64_t key_for(const char *name)
{
	return hash_bytes(name, strlen(name));
}

const struct cluster_job *job_book_find(const struct job_book *book, const char *name)
{
	uint32_t index = map_get(&book->by_name, key_for(name));

	return index == NONE ? NULL : &book->jobs.at[index];
}

static void add(struct job_book *book, const struct cluster_job *job)
{
	map_put(&book->by_name, key_for(job->name), book->jobs.count);
	jobs_add_copy(&book->jobs, job);
	book->jobs.at[book->jobs.count - 1].is_new = false;
}

static void *create(void)
{
	return xcalloc(1, sizeof(struct job_book));
}

static void destroy(void *value)
{
	struct job_book *book = value;

	jobs_free(&book->jobs);
	map_free(&book->by_name);
	free(book);
}

static bool parse_line(void *value, char *line)
{
	struct job_book *book = value;
	struct cluster_job read = { 0 };
	uint64_t numbers[FIELD_COUNT];

	for (size_t i = 0; i < FIELD_COUNT; i++)
		if (!text_take_number(&line, " ", &numbers[i]))
			return false;

	const char *pattern = text_next_word(&line, " "), *name = text_next_word(&line, " ");

	if (!name || !job_name_is_valid(name) || !job_pattern_parse(pattern, &read.pattern))
		return false;
	if (numbers[FIELD_DATE] > INT64_MAX || numbers[FIELD_RAIL] > UINT32_MAX ||
	    numbers[FIELD_RANK] >=
		    (read.pattern == PATTERN_RING ? UINT32_MAX : MAX_ALL_TO_ALL_HOSTS))
		return false;
	memcpy(read.name, name, strlen(name));
	read.date = numbers[FIELD_DATE];
	if (!job_book_find(book, name))
		add(book, &read);

	struct cluster_job *job = &book->jobs.at[map_get(&book->by_name, key_for(name))];

	/* Two managers that were apart may each have made a job of this name. The later counts. */
	if (read.date > job->date) {
		vec_free(&job->members);
		*job = read;
	}
	if (read.date == job->date && read.pattern == job->pattern)
		*vec_add(&job->members) = (struct job_member){ .guid = numbers[FIELD_GUID],
							       .host = numbers[FIELD_HOST],
							       .rail = numbers[FIELD_RAIL],
							       .rank = numbers[FIELD_RANK] };
	return true;
}

static void format(const void *value, struct buffer *body)
{
	const struct job_book *book = value;

	vec_foreach(job, &book->jobs)
		vec_foreach(member, &job->members)
			buffer_printf(body,
				      "0x%016" PRIx64 " %" PRIu64 " %u %u 0x%" PRIx64 " %s %s\n",
				      member->guid, job->date, member->rail, member->rank,
				      member->host, job_pattern_name(job->pattern), job->name);
}

const struct state_document jobs_document = {
	.name = "jobs",
	.version = 1,
	.create = create,
	.parse_line = parse_line,
	.format = format,
	.destroy = destroy,
	.key_of = span_of_first_field,
	.if_damaged = "running jobs keep their routes, but new ones are not kept apart from them",
};

const struct job_book *job_book_of(const struct state *state)
{
	return state_value(state, &jobs_document);
}

static int compare_jobs(const void *a, const void *b)
{
	return strverscmp(((const struct cluster_job *)a)->name,
			  ((const struct cluster_job *)b)->name);
}

void job_book_list(const struct job_book *book, job_vec *jobs)
{
	vec_foreach(job, &book->jobs)
		jobs_add_copy(jobs, job);
	vec_sort(jobs, compare_jobs);
}

struct job_book *job_book_edit(const struct job_book *book, const index_vec *removed,
			       const struct cluster_job *added)
{
	struct job_book *copy = create();

	for (uint32_t i = 0, next = 0; i < book->jobs.count; i++) {
		if (next < removed->count && removed->at[next] == i)
			next++;
		else
			add(copy, &book->jobs.at[i]);
	}
	if (added)
		add(copy, added);
	return copy;
}
