/* ibsmd.conf and the key file, and then the compilers on whatever is accepted. */
#include "config/loader.h"
#include "qos/classify.h"
#include "tests/support/fuzz.h"

const unsigned fuzz_runs = 10000;

static const char *const seeds[] = {
	"[manager]\nport = mlx5_0:1\npriority = 7 # high\nsweep_interval = 1.5 s\n"
	"[subnet]\nprefix = fec0::/64\nmtu = 2K\nlanes = 4\nswitch_lifetime = never\n"
	"[routing]\nengine = acyclic\nroots = 0x1,\n  0x2\n[security]\nsm_key = 0x5\n"
	"[sa]\nmax_rate = 100G\nmax_reply_size = 1M\n[http]\nlisten = [::1]:9315\n"
	"[lids]\n0x11 = 4\n0x12 = 0x8\n",

	"[group gpus]\nports = 0x11, 0x20/1-4, adapters\n"
	"[partition default]\nlimited = all\nfull = manager switches\n"
	"[partition a]\npkey = 0x10\nboth = gpus\nindex0 = yes\nipoib_sl = 2\n"
	"[multicast m]\nmgid = ff12:401b:8010::1\npartition = a\nrate = 40G\n",

	"[class a]\nsl = 1\nshare = 60%\nmtu = 2048\n[class b]\nsl = 2\npriority = strict\n"
	"[class default]\nsl = 3\nlifetime = 1s\n[class c]\nsl = 0\nshare = 9.5%\n"
	"[rule r]\nclass = a\nprotocol = ipoib, lustre, 80-90\npartition = 0x1-0x7fff\n"
	"[rule s]\nclass = b\nsource = \"a b\"/1, 0x1-0x20\nservice_id = 5\nqos_class = 1-3\n",

	"[qos]\nsl2vl = 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\nvlarb_high = 1:32\n"
	"vlarb_low = 0:64,2:128,3:16,4:1,5:0\nhigh_limit = 4\n[qos router]\nvlarb_high = 3:3\n",

	"[route far]\nprefix = fec0:0:0:2::/64\nrouters = 0x11, any\nmtu = 2048\nrate = 40G\n"
	"[route rest]\nprefix = *\nrouters = 0x12\nlifetime = 2s\n",

	"# new\n000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f\n0x1234\n",

	"# users\nadmin:pass#word\nrobot : t0ken\n",
};

bool fuzz_seed(unsigned number, struct buffer *input)
{
	if (number < ARRAY_SIZE(seeds))
		buffer_puts(input, seeds[number]);
	return number < ARRAY_SIZE(seeds);
}

static void compile_vls(const struct qos_policy *policy, size_t variety)
{
	struct port_shape shape = { variety % ROLE_COUNT, vls_of_code(variety % 5 + 1), variety % 3,
				    variety % 11, MTU_4096 };
	struct class_share *shares;
	struct vl_tables tables;
	struct error warning;

	vls_compile(policy, &shape, &tables, &warning);
	for (unsigned sl = 0; sl < SL_COUNT; sl++)
		assert(tables.sl2vl[sl] < shape.vls || tables.sl2vl[sl] == DROP_VL);
	vls_class_shares(policy, &shape, &shares);
	free(shares);
}

static void apply_to_host(const struct config *config)
{
	struct fabric fabric = { 0 };
	uint32_t port = fabric_port(&fabric, fabric_add_node(&fabric, NODE_ADAPTER, 0x10, 1), 1);
	struct traffic traffic = { port, port, 5, 2, 0xffff, true, true, true, false };
	uint16_t table[3] = { 0xffff };
	struct standing_group *groups;
	struct traffic_terms terms;
	bool has_default = false;

	fabric_set_port_guid(&fabric, port, 0x11);
	partitions_fill_table(config->partitions, &fabric, port, false, table, ARRAY_SIZE(table),
			      NULL);
	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		has_default |= (table[i] & PKEY_BASE_MASK) == PKEY_DEFAULT;
	assert(has_default && table[0]);
	traffic_classify(config->qos, &fabric, &traffic, &terms);
	assert(terms.sl < SL_COUNT);
	partitions_standing_groups(config->partitions, config->qos, NONE, &groups);
	free(groups);
	fabric_free(&fabric);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_text(data, size);
	struct config keys = { 0 };
	struct error error;
	struct config *config = config_parse(text, "f", &error);

	if (config) {
		compile_vls(config->qos, size);
		apply_to_host(config);
		config_free(config_copy(config));
	} else {
		assert(!strncmp(error.text, "f:", 2) && !strchr(error.text, '\n'));
	}
	config_free(config);
	m_keys_parse(&keys, text, "keys", &error);
	vec_free(&keys.m_keys);
	free(text);
	text = fuzz_text(data, size);
	credentials_parse(&keys, text, "users", &error);
	vec_free(&keys.api_users);
	free(text);
	return 0;
}
