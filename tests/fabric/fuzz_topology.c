/* Topology files. What is accepted has links that agree at both ends, each with a rate. */
#include "fabric/topology.h"
#include "tests/support/fuzz.h"

const unsigned fuzz_runs = 1000;

static const char *const seeds[] = {
	"\x1b]0;title\a$ ibnetdiscover\r\nswitchguid=0xa00(a00)\r\n"
	"Switch\t8 \"S-0000000000000a00\"\t# \"top\" base port 0 lid 3 lmc 0\r\n"
	"[1]\t\"H-0000000000000b00\"[1](b01) \t# \"no\r\nde\" lid 2 4xFDR\r\n10\r\n"
	"--More--\b\b\r\x1b[KCa\t1 \"H-0000000000000b00\"\t# \"node\"\r\n"
	"[1](b01) \t\"S-00000000ibwarn: [1] oh\n00000a00\"[1]\t# lid 2 lmc 0 \"top\" lid 3 "
	"4xFDR10\r\n$ ",

	"SW 3 1 0x0000000000000a00 4x EDR - CA 2 1 0x0000000000000b01 ( 'top' - 'node' )\n"
	"SW 3 2 0x0000000000000a00 4x ??? 'top'\n"
	"CA 2 1 0x0000000000000b01 4x EDR - SW 3 1 0x0000000000000a00 ( 'node' - 'top' )\n",

	"width=3\nSwitch 4 \"s\"\n[1] \"a\"[1] w=12 s=4\n[2][ext 1] \"s\"[3] e=2\nHca 1 \"a\"\n",
};

bool fuzz_seed(unsigned number, struct buffer *input)
{
	if (number < ARRAY_SIZE(seeds))
		buffer_puts(input, seeds[number]);
	return number < ARRAY_SIZE(seeds);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_text(data, size);
	struct fabric fabric = { 0 };
	struct error error;

	if (!topology_parse(text, "f", &fabric, &error))
		assert(!fabric.nodes.count);
	for (uint32_t i = 0; i < fabric.ports.count; i++) {
		const struct port *port = &fabric.ports.at[i];

		if (port->peer == NONE)
			continue;
		assert(fabric.ports.at[port->peer].peer == i);
		assert(port->rate.width && port->rate.speed && port->rate.speed <= SPEED_XDR);
	}
	fabric_free(&fabric);
	free(text);
	return 0;
}
