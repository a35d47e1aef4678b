#include "fabric/host_groups.h"

#include "fabric/hosts.h"
#include "util/hash.h"

struct cabled_host {
	struct label name;
	index_vec leaves; /* switch indices, in the drawing's order */
	uint32_t upper;	  /* another switch that it is on, or NONE */
	uint64_t signature;
	uint32_t weight; /* of all hosts that have just these leaves: their cables */
	uint32_t place;
};

typedef VEC(struct cabled_host) cabled_host_vec;

static struct cabled_host *find_host(cabled_host_vec *hosts, struct map *by_name, struct label name)
{
	uint64_t key = hash_name(0, name.text);

	if (map_get(by_name, key) == NONE) {
		map_put(by_name, key, hosts->count);
		vec_push(hosts,
			 ((struct cabled_host){ name, .upper = NONE, .place = hosts->count }));
	}
	return &hosts->at[map_get(by_name, key)];
}

static void note_switch(struct cabled_host *host, uint32_t index, bool is_leaf)
{
	if (!is_leaf) {
		host->upper = index;
	} else if (!host->leaves.count || host->leaves.at[host->leaves.count - 1] != index) {
		vec_push(&host->leaves, index);
		host->signature = hash_mix(host->signature + index + 1);
	}
}

static void list_hosts(const struct drawing *drawing, cabled_host_vec *hosts, index_vec *nameless)
{
	const struct fabric *fabric = &drawing->fabric;
	struct map by_name = { 0 };

	vec_foreach(index, &drawing->order) {
		const struct node *node = &fabric->nodes.at[*index];

		if (node->type != NODE_SWITCH)
			continue;
		node_foreach_port(port, node) {
			uint32_t peer = fabric_host_at(fabric, port);

			if (peer == NONE || fabric_node_of(fabric, peer)->type != NODE_ADAPTER)
				continue;

			struct label name = host_name_in(fabric_node_of(fabric, peer)->description);

			if (name.text[0])
				note_switch(find_host(hosts, &by_name, name), node->switch_index,
					    !drawing->levels[node->switch_index]);
			else
				vec_push(nameless, peer);
		}
	}
	map_free(&by_name);
}

static int compare_weightiest_first(const void *first, const void *second)
{
	const struct cabled_host *a = first, *b = second;

	return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->place, b->place);
}

/* The usual cabling decides first, so that a host with an odd cable joins no two groups. */
static void sort_by_weight(cabled_host_vec *hosts)
{
	struct map weights = { 0 };

	vec_foreach(host, hosts) {
		uint32_t weight = map_get(&weights, host->signature);

		map_put(&weights, host->signature,
			(weight == NONE ? 0 : weight) + host->leaves.count);
	}
	vec_foreach(host, hosts)
		host->weight = map_get(&weights, host->signature);
	vec_sort(hosts, compare_weightiest_first);
	map_free(&weights);
}

/* The group that has most of its leaves, or else a new one. */
static uint32_t choose_leader(const struct cabled_host *host, const uint32_t *leaders)
{
	uint32_t best = host->leaves.count ? host->leaves.at[0] : host->upper, most = 0;

	vec_foreach(leaf, &host->leaves) {
		uint32_t count = 0;

		vec_foreach(other, &host->leaves)
			count += leaders[*other] == leaders[*leaf];
		if (leaders[*leaf] != NONE && count > most) {
			most = count;
			best = leaders[*leaf];
		}
	}
	return best;
}

void host_groups_find(struct host_groups *groups, const struct drawing *drawing)
{
	uint32_t count = drawing->fabric.switches.count;
	cabled_host_vec hosts = { 0 };

	*groups = (struct host_groups){ .leaders = indices_create(count),
					.hosts = xcalloc(count, sizeof(label_vec)),
					.switch_count = count };
	list_hosts(drawing, &hosts, &groups->nameless);
	sort_by_weight(&hosts);
	vec_foreach(host, &hosts) {
		uint32_t leader = choose_leader(host, groups->leaders);

		vec_push(&groups->hosts[leader], host->name);
		vec_foreach(leaf, &host->leaves)
			if (groups->leaders[*leaf] == NONE)
				groups->leaders[*leaf] = leader;
		vec_free(&host->leaves);
	}
	for (uint32_t i = 0; i < count; i++)
		if (groups->leaders[i] == NONE)
			groups->leaders[i] = i;
	vec_free(&hosts);
}

void host_groups_free(struct host_groups *groups)
{
	for (uint32_t i = 0; i < groups->switch_count; i++)
		vec_free(&groups->hosts[i]);
	free(groups->hosts);
	free(groups->leaders);
	vec_free(&groups->nameless);
}
