/* The engines, as the configuration chooses among them. */
#pragma once

enum routing_engine {
	ENGINE_AUTO,
	ENGINE_MINHOP,
	ENGINE_HIERARCHICAL,
	ENGINE_ACYCLIC
};

/* For messages and usage texts. */
#define ENGINE_CHOICES "auto, minhop, hierarchical or acyclic"
