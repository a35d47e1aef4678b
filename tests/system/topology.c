/* Writes a fabric, such as "fat2,radix=8", as a topology file that ibsim can load. */
#include <stdio.h>

#include "fabric/topology.h"

int main(int argc, char **argv)
{
	struct fabric fabric = { 0 };
	struct buffer text = { 0 };
	struct error error = { .text = "usage: topology FILE|DESCRIPTION" };

	if (argc != 2 || !topology_load(argv[1], &fabric, &error)) {
		fprintf(stderr, "%s\n", error.text);
		return EXIT_FAILURE;
	}
	for (uint32_t node = 0; node < fabric.nodes.count; node++)
		topology_write_node(&fabric, node, &text);
	fputs(buffer_text(&text), stdout);
	buffer_free(&text);
	fabric_free(&fabric);
	return fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
