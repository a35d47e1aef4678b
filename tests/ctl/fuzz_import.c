/* OpenSM's files. Each input goes to every converter, and what they accept must be finishable. */
#include "ctl/import/importer.h"
#include "tests/support/fuzz.h"

const unsigned fuzz_runs = 5000;

static const char *const seeds[] = {
	"guid 0x11\nsm_priority 3 # standby\nsubnet_prefix 0xfec0000000000000\nmax_op_vls 3\n"
	"packet_life_time 0x14\nrouting_engine ar_ftree,updn\nvirt_enabled 2\nlog_file (null)\n"
	"qos TRUE\nqos_sl2vl 0,1,2,15,\nqos_ca_vlarb_low 0:64,1:0x10\nqos_swe_high_limit 6\n",

	"Default=0x7fff, ipoib, mtu=5, rate=7, scope=2, scope=5 : ALL, SELF=full ;\n"
	"a, indx0, defmember=full :\n 0x11=limi, 18,\n ALL_CAS=both ; b=0x8020,sl=2,ipoib:\n"
	" mgid=ff12:401b::16,Q_Key=0x5,TClass=1\n ALL_SWITCHES;\n",

	"port-groups\nport-group\nname: a b\nport-guid: 0x1, 0x5- 0x9,\n0x20\nport-name: n 1/P1\n"
	"node-type: CA, SELF\npartition: p\npkey: 0x10\nend-port-group\nend-port-groups\n"
	"qos-levels\nqos-level\nname: DEFAULT\nsl: 1\nmtu-limit: 4\nrate-limit: 3\npacket-life: 8\n"
	"end-qos-level\nend-qos-levels\nqos-match-rules\nqos-match-rule\nuse: x\nsource: a b\n"
	"qos-class: 1-3\npkey: 0x8010\nqos-level-name: "
	"DEFAULT\nend-qos-match-rule\nend-qos-match-rules\n",

	"qos-ulps\ndefault : 0\nsdp, port-num 10-20 : 1\nipoib : 2\nsrp, target-port-guid 0x5 : 3\n"
	"any, service-id 0x6 : 4\nany, pkey 0x8010-0x8020 : 5\niser : 6\nend-qos-ulps\n"
	"qos-setup\nend-qos-setup\n",

	"guid 0x11,0x12\nmax_rate_enum 16\nmax_neighbor_mtu 4\nsa_etm_max_num_mcgs 9\n"
	"use_original_extended_sa_rates_only TRUE\noffsweep_balancing_enabled TRUE\n",

	"0x0000000000000011 0x0004 0x0004\n\n0x0000000000000012 0x0008 0x000b\n",

	"fec0000000000002 0x11 # far\n0xfe80000000000001 *\n*\t2c9\n",
};

bool fuzz_seed(unsigned number, struct buffer *input)
{
	if (number < ARRAY_SIZE(seeds))
		buffer_puts(input, seeds[number]);
	return number < ARRAY_SIZE(seeds);
}

static void try_converter(converter_fn *convert, char *text)
{
	char partitions[] = "p=0x10 : 0x11, ALL_ROUTERS, SELF;";
	struct importer importer = { .qos = true };
	struct buffer result = { 0 };
	struct error error;

	importer_begin(&importer, "f");
	if (convert == convert_qos_policy)
		convert_partitions(&importer, partitions, &error);

	/* A policy can pass here and then be refused, as when a list is too long for ibsmd. */
	if (convert(&importer, text, &error) && !importer_finish(&importer, &result, &error))
		assert(convert == convert_qos_policy);
	buffer_free(&result);
	importer_free(&importer);
	free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static converter_fn *const converters[] = { convert_settings,	   convert_partitions,
						    convert_qos_policy,	   convert_roots,
						    convert_prefix_routes, convert_guid2lid };

	for (size_t i = 0; i < ARRAY_SIZE(converters); i++)
		try_converter(converters[i], fuzz_text(data, size));
	return 0;
}
