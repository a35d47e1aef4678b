#include "fabric/place.h"

struct place place_of(const struct fabric *fabric, uint32_t port)
{
	struct place place = { 0 };

	if (port != NONE) {
		const struct node *node = fabric_node_of(fabric, port);

		place.node_guid = node->guid;
		place.number = fabric->ports.at[port].number;
		place.has_namesake = node->has_namesake;
		memcpy(place.description, node->description, sizeof(place.description));
	}
	return place;
}

void place_rename(struct place *place, const struct fabric *fabric)
{
	uint32_t node = map_get(&fabric->node_by_guid, place->node_guid);

	if (node == NONE || !fabric->nodes.at[node].description[0])
		return;
	memcpy(place->description, fabric->nodes.at[node].description, sizeof(place->description));
	place->has_namesake = fabric->nodes.at[node].has_namesake;
}
