#include "sm/state/clashes.h"

#include "util/hash.h"
#include "util/map.h"
#include "util/text.h"

enum {
	SEVERAL = NONE - 1 /* in place of a partition */
};

/* A line of the file "partitions", by hashes. One that collides sets aside more, never less. */
struct grant_line {
	bool is_member;
	uint64_t name, pkey, partition, member;
};

/* What one manager has done. */
struct side_changes {
	struct map by_name, by_pkey; /* the partitions that it made: indices of novelties */
	struct map lost;	     /* partitions to which it can give no members */
	struct map by_member;	     /* the partition that each was put in, or SEVERAL */
};

static uint64_t hash_field(const char **line)
{
	struct span field = span_of_fields(*line, 1);

	*line += field.length + (field.text[field.length] != '\0');
	return hash_name(0, text_label("%.*s", (int)field.length, field.text).text);
}

static struct grant_line read_line(const char *line)
{
	struct grant_line read = { .is_member = *line == 'm' };

	hash_field(&line);
	read.name = hash_field(&line);
	read.pkey = hash_field(&line);
	read.partition = hash_mix(read.name) ^ read.pkey;
	read.member = hash_field(&line);
	return read;
}

/* As the value of a map, which must not be NONE or SEVERAL. */
static uint32_t short_hash(uint64_t hash)
{
	return hash & INT32_MAX;
}

static void note_partition(struct side_changes sides[2], const struct novelty *novelty,
			   struct grant_line line, uint32_t index)
{
	if (novelty->removed) {
		map_put(&sides[!novelty->is_ours].lost, line.partition, true);
		return;
	}
	map_put(&sides[novelty->is_ours].by_name, line.name, index);
	map_put(&sides[novelty->is_ours].by_pkey, line.pkey, index);
}

/* Both managers must find the same one, so a tie goes by the text. */
static bool came_after(const struct novelty *novelties, const struct novelty *one, uint32_t other)
{
	if (other == NONE)
		return false;
	if (one->date != novelties[other].date)
		return one->date > novelties[other].date;
	return strcmp(one->line, novelties[other].line) > 0;
}

static void judge_partition(struct side_changes sides[2], const struct novelty *novelties,
			    struct novelty *novelty, struct grant_line line)
{
	const struct side_changes *other = &sides[!novelty->is_ours];

	if (came_after(novelties, novelty, map_get(&other->by_name, line.name)) ||
	    came_after(novelties, novelty, map_get(&other->by_pkey, line.pkey))) {
		novelty->set_aside = true;
		map_put(&sides[novelty->is_ours].lost, line.partition, true);
	}
}

static void note_member(struct side_changes *side, struct novelty *novelty, struct grant_line line)
{
	uint32_t before = map_get(&side->by_member, line.member);

	if (map_get(&side->lost, line.partition) != NONE)
		novelty->set_aside = true;
	else
		map_put(&side->by_member, line.member,
			before == NONE ? short_hash(line.pkey) : SEVERAL);
}

static void judge_member(const struct side_changes *other, struct novelty *novelty,
			 struct grant_line line)
{
	uint32_t rival = map_get(&other->by_member, line.member);

	if (rival != NONE && rival != short_hash(line.pkey))
		novelty->set_aside = true;
}

void clashes_set_aside(struct novelty *novelties, uint32_t count)
{
	struct side_changes sides[2] = { 0 }; /* by 'is_ours' */
	struct grant_line *lines = xcalloc(count, sizeof(*lines));

	for (uint32_t i = 0; i < count; i++) {
		lines[i] = read_line(novelties[i].line);
		if (!lines[i].is_member)
			note_partition(sides, &novelties[i], lines[i], i);
	}
	for (uint32_t i = 0; i < count; i++)
		if (!lines[i].is_member && !novelties[i].removed)
			judge_partition(sides, novelties, &novelties[i], lines[i]);
	for (uint32_t i = 0; i < count; i++)
		if (lines[i].is_member && !novelties[i].removed)
			note_member(&sides[novelties[i].is_ours], &novelties[i], lines[i]);
	for (uint32_t i = 0; i < count; i++)
		if (lines[i].is_member && !novelties[i].removed)
			judge_member(&sides[!novelties[i].is_ours], &novelties[i], lines[i]);
	for (unsigned side = 0; side < ARRAY_SIZE(sides); side++) {
		map_free(&sides[side].by_name);
		map_free(&sides[side].by_pkey);
		map_free(&sides[side].lost);
		map_free(&sides[side].by_member);
	}
	free(lines);
}
