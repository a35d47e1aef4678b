#include "routing/model/roots.h"

#include "util/buffer.h"

enum {
	LIST_LENGTH = 120 /* in bytes; the switches that do not fit are only counted */
};

struct name_list {
	struct buffer names;
	uint32_t unnamed;
};

struct roots_review {
	const struct graph *graph;
	const struct levels *found; /* from the cabling alone */
	index_vec roots;
	bool *listed; /* by vertex */
	struct name_list omitted, low, absent;
};

static void list_add(struct name_list *list, struct label name)
{
	if (list->names.length >= LIST_LENGTH)
		list->unnamed++;
	else
		buffer_printf(&list->names, "%s%s", list->names.length ? ", " : "", name.text);
}

/* With its GUID, since that is what the operator has to write, and descriptions repeat. */
static struct label name_by_guid(const struct fabric *fabric, uint64_t guid)
{
	uint32_t node = map_get(&fabric->node_by_guid, guid);

	if (node == NONE || !fabric->nodes.at[node].description[0])
		return text_label("0x%016" PRIx64, guid);
	return text_label("%s (0x%016" PRIx64 ")", fabric->nodes.at[node].description, guid);
}

static struct label vertex_name(const struct graph *graph, uint32_t v)
{
	return name_by_guid(graph->fabric, graph->fabric->nodes.at[graph->vertices[v].node].guid);
}

/* The switches that one is cabled to, each counted once, by their level against its own. */
struct neighbours {
	uint32_t above, beside, below;
};

static struct neighbours count_neighbours(const struct graph *graph, const struct levels *levels,
					  uint32_t v)
{
	struct neighbours count = { 0 };
	uint32_t last = NONE;

	graph_foreach_channel(c, graph, v) {
		uint32_t other = graph->channels[c].to;

		if (other == v || other == last)
			continue;
		last = other;
		if (levels->of[other] > levels->of[v])
			count.above++;
		else if (levels->of[other] == levels->of[v])
			count.beside++;
		else
			count.below++;
	}
	return count;
}

/* The levels found on what is no plain tree are less sure, so there only a clear leaf is low. */
static bool is_low(const struct roots_review *review, uint32_t v)
{
	struct neighbours count = count_neighbours(review->graph, review->found, v);

	if (levels_make_tree(review->found))
		return count.above;
	return count.above && !count.beside && !count.below;
}

static void take_root(struct roots_review *review, uint64_t guid)
{
	uint32_t v = graph_find(review->graph, guid);

	if (v == NONE) {
		list_add(&review->absent, name_by_guid(review->graph->fabric, guid));
		return;
	}
	if (review->listed[v])
		return;
	review->listed[v] = true;
	if (is_low(review, v))
		list_add(&review->low, vertex_name(review->graph, v));
	else
		vec_push(&review->roots, v);
}

/* Whether the levels from the roots contradict those that the cabling shows. */
static bool turns_tree_over(const struct roots_review *review, const struct levels *rooted)
{
	const struct graph *graph = review->graph;
	const uint32_t *found = review->found->of;

	for (uint32_t c = 0; c < graph->channel_count; c++) {
		uint32_t from = graph->channels[c].from, to = graph->channels[c].to;

		if (found[from] < found[to] && rooted->of[from] >= rooted->of[to])
			return true;
		/* A spine with few of its cables up is found to be an empty leaf. */
		if (!found[from] && rooted->of[from] > rooted->of[to] &&
		    !graph->vertices[to].servers)
			return true;
	}
	return false;
}

/* On a tree, the roots may settle the level of switches that were found side by side. */
static void apply_to_tree(struct roots_review *review, struct levels *levels)
{
	const struct graph *graph = review->graph;
	struct levels rooted;

	for (uint32_t v = 0; levels->top && v < graph->vertex_count; v++)
		if (levels->of[v] == levels->top && !review->listed[v])
			list_add(&review->omitted, vertex_name(graph, v));
	levels->from_roots = true;
	if (!review->roots.count)
		return;
	levels_count_down(&rooted, graph, &review->roots);
	if (turns_tree_over(review, &rooted)) {
		levels_free(&rooted);
		return;
	}
	levels_free(levels);
	*levels = rooted;
}

/*
 * Counting down reaches a top switch that is not listed from below, and finds nothing under it.
 * Either it is no leaf, or it has hosts but is cabled as the roots are.
 */
static bool is_omitted_top(const struct roots_review *review, const struct levels *rooted,
			   uint32_t v, uint32_t under_roots)
{
	struct neighbours count = count_neighbours(review->graph, rooted, v);

	if (review->listed[v] || count.below)
		return false;
	if (review->found->of[v])
		return true;
	/*
	 * Like a root, it is cabled to most of the switches just under the roots, and to no other.
	 */
	if (rooted->of[v] + 2 != rooted->top || count.beside)
		return false;
	return count.above > 1 && 2 * count.above > under_roots;
}

static void apply_to_mesh(struct roots_review *review, struct levels *levels)
{
	const struct graph *graph = review->graph;
	uint32_t under_roots = 0;
	struct levels rooted;

	if (!review->roots.count)
		return;
	levels_count_down(&rooted, graph, &review->roots);
	for (uint32_t v = 0; v < graph->vertex_count; v++)
		if (rooted.of[v] + 1 == rooted.top)
			under_roots++;
	for (uint32_t v = 0; v < graph->vertex_count; v++) {
		if (is_omitted_top(review, &rooted, v, under_roots)) {
			list_add(&review->omitted, vertex_name(graph, v));
			vec_push(&review->roots, v);
		}
	}
	levels_free(&rooted);
	levels_free(levels);
	levels_count_down(levels, graph, &review->roots);
}

/* Frees the list. */
static void complain(struct buffer *text, const char *heading, struct name_list *list)
{
	if (list->names.length)
		buffer_printf(text, "%s%s: %s", text->length ? "; " : "", heading,
			      buffer_text(&list->names));
	if (list->unnamed)
		buffer_printf(text, " and %u more", list->unnamed);
	buffer_free(&list->names);
}

void roots_apply(struct levels *levels, const struct graph *graph, const uint64_t *guids,
		 uint32_t count, struct error *complaint)
{
	struct roots_review review = { .graph = graph, .found = levels };
	struct buffer text = { 0 };

	complaint->text[0] = '\0';
	if (!count)
		return;
	review.listed = xcalloc(graph->vertex_count, sizeof(bool));
	for (uint32_t i = 0; i < count; i++)
		take_root(&review, guids[i]);
	if (levels_make_tree(levels))
		apply_to_tree(&review, levels);
	else
		apply_to_mesh(&review, levels);
	complain(&text, "top switches that the roots omit, used all the same", &review.omitted);
	complain(&text, "roots that are not top switches, ignored", &review.low);
	complain(&text, "roots that are not switches of this fabric", &review.absent);
	error_set(complaint, "%s", buffer_text(&text));
	buffer_free(&text);
	vec_free(&review.roots);
	free(review.listed);
}
