#include <sys/stat.h>
#include <syslog.h>

#include "qos/partitions.h"
#include "tests/support/scratch.h"
#include "util/bytes.h"

#define SECRET "00112233445566778899aabbccddeeff00112233445566778899AABBCCDDEEF0"

static void an_empty_file_gives_the_defaults(UNUSED void **state)
{
	struct config *config = parsed("");

	assert_true(!config->port && !config->http_listen && !config->m_keys.count);
	assert_true(config->priority == 0 && config->log_level == LOG_INFO);
	assert_true(config->sweep_interval == 10 * SECOND && config->audit_interval == 10 * MINUTE);
	assert_true(config->prefix == 0xfe80000000000000 && config->lmc == 0);
	assert_true(config->max_mtu == MTU_4096 && config->max_vls == 15);
	assert_true(config->subnet_timeout == 18 && config->switch_lifetime == 18);
	assert_true(config->head_of_queue_lifetime == 18 &&
		    config->host_head_of_queue_lifetime == 16);
	assert_true(config->pacing.window == 64 && config->pacing.timeout == 100 * MSEC);
	assert_true(config->routing.engine == ENGINE_AUTO && config->rebalance);
	assert_true(config->protect && !config->has_sm_key && !config->sa_key &&
		    config->m_key_lease == MINUTE);
	config_free(config);
}

static void files_are_read_as_people_write_them(UNUSED void **state)
{
	struct config *config = parsed(
		"; notes\r\n [ Manager ] # here\r\n"
		"    Priority=7 ; high\r\n"
		"    Sweep-Interval = Never\r"
		"port: \"mlx5_0:1\"\n"
		"[subnet]\nprefix = fec0:0:0:1::/64\nmtu =\u00a0 2K\nswitch_lifetime = never\n"
		"[routing]\nroots =\n  0x1 0X2, # two\n\n # rack = 7\n0002:c903:0000:0003 \\\n0x4\n"
		"roots = 0x5;\n"
		"[sa]\nmax_rate = 2.5 Gb/s\nmax_reply_size = 1.5 MiB\n"
		"[manager]\nlog_level = DEBUG\n"
		"[http]\nlisten = localhost:80\n"
		"[lids]\n0x11 = 0x10");

	assert_true(config->priority == 7 && !config->sweep_interval &&
		    config->log_level == LOG_DEBUG);
	assert_string_equal(config->http_listen, "80");
	assert_string_equal(config->port, "mlx5_0:1");
	assert_true(config->prefix == 0xfec0000000000001 && config->max_mtu == MTU_2048);
	assert_true(config->switch_lifetime > 19);
	assert_true(config->routing.roots.count == 5 &&
		    config->routing.roots.at[2] == 0x0002c90300000003);
	assert_true(config->max_rate == 2 && config->max_reply_size == 3 << 19);
	assert_true(config->pinned_lids.at->guid == 0x11 && config->pinned_lids.at->lid == 16);
	config_free(config);
}

static void a_line_may_list_a_whole_subnet(UNUSED void **state)
{
	struct buffer text = { 0 };

	buffer_puts(&text,
		    "[partition a123456789b123456789c123456789d123456789e123456789f123456789]\n"
		    "pkey = 0x1\nfull = ");
	for (unsigned guid = 1; guid <= MAX_UNICAST_LID; guid++)
		buffer_printf(&text, "0x%016x, ", guid);

	struct config *config = parsed(text.data);

	assert_int_equal(config->partitions->partitions.at[1].members.count, MAX_UNICAST_LID);
	assert_int_equal(strlen(config->partitions->partitions.at[1].name), 60);
	config_free(config);
	buffer_free(&text);
}

/* inih may be compiled to take these for comments, or to stop at 200 bytes. */
static void values_are_read_whole_whatever_inih_does(UNUSED void **state)
{
	char *path = xasprintf("/maps ;old #1/a=b:%0300d", 7);
	char *text = xasprintf("[manager]\npriority = 1\n\tnode_name_map = \"%s\" ; ours\n", path);
	struct config *config = parsed(text);

	assert_string_equal(config->node_name_map, path);
	config_free(config);
	free(text);
	free(path);
}

#define P "[partition a]\npkey = 0x1\n"
#define C "[class a]\nsl = 1\n"

static void errors_say_where_and_what_to_do(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "[subnet]\n\nmtu = 4092", "t.conf:3: mtu = 4092 is not an InfiniBand MTU; use "
					    "256, 512, 1024, 2048 or 4096" },
		{ "[manager]\npriorty = 1",
		  ":2: unknown key priorty in [manager]; did you mean priority?" },
		{ "[manager]\nlmc = 1", ":2: lmc belongs in [subnet]" },
		{ "[manager]\nengin = auto", "did you mean engine, in [routing]?" },
		{ "\nlmc = 1", ":2: a setting before any [section]: lmc belongs in [subnet]" },
		{ "\n[partiton a]", ":2: unknown section [partiton]; did you mean [partition]?" },
		{ "[route a]\nrouters = any", ":1: [route a] needs a line that sets prefix" },
		{ "[route a]\nprefix = fe80:0:0:1::", ":2: prefix = fe80:0:0:1:: is link-local" },
		{ "[route a]\nprefix = fec0::\n[subnet]\nprefix = fec0::",
		  ":2: prefix = fec0:: is this subnet's own" },
		{ "[route a]\nprefix = any\nrouters = gate1", ":3: routers: gate1 is neither" },
		{ "[subnet]\nprefix = 0xfe80",
		  ":2: prefix = 0xfe80 is not a 64-bit unicast prefix" },
		{ "[subnet]\nsm_sl = 1\n[qos]\nsl2vl = 0,15", ":3: sl2vl drops SL 1" },
		{ "[manager", ":1: a section header is" },
		{ "[manager] priority = 1", ":1: a section header is" },
		{ "[manager x]", "takes no name" },
		{ "[class]", "needs a name" },
		{ "[class a b]", "a b is not a name" },
		{ "[manager]\npriority 1", ":2: expected key = value" },
		{ "[manager]\npriority = 1\n  2", ":3: expected key = value" },
		{ "[manager]\npriority =", ":2: priority needs a value" },
		{ "[manager]\npriority = 16", "not a number from 0 to 15" },
		{ "[manager]\npriority = -1", "not a number from 0 to 15" },
		{ "[subnet]\nlmc = 1\n[subnet]\nlmc = 2", ":4: lmc is set already, on line 2" },
		{ "[manager]\nsweep_interval = 10", "is not a time with its unit" },
		{ "[security]\nm_key_lease = 0", "from 1 s to" },
		{ "[subnet]\nlanes = 3", "use 1, 2, 4, 8 or 15" },
		{ "[subnet]\nlanes = 4294967297", "use 1, 2, 4, 8 or 15" },
		{ "[subnet]\nprefix = fe80::1", "not a 64-bit unicast prefix" },
		{ "[subnet]\nswitch_lifetime = 10s", "or never" },
		{ "[sa]\nmax_rate = 7", "with its unit" },
		{ "[sa]\nmax_rate = 101G", "try 100G" },
		{ "[http]\nlisten = example.org:80", "is not a port" },
		{ "[http]\nlisten = :80", "is not a port" },
		{ "[lids]\n0x1 = 5\n0x2 = 5", ":3: LID 5 is given already, on line 2" },
		{ "[lids]\n0x1 = 0xc000", "not a LID" },
		{ "[qos]\nvlarb_low = 0:256", ":2: vlarb_low: 0:256 is not LANE:WEIGHT" },
		{ "[qos]\nsl2vl = 0,0,0,0,0,0,0,0,\n0,0,0,0,0,0,0,0,1",
		  ":3: sl2vl: 1 is one too many" },
		{ "[qos ca]\nsl2vl = 0", "use adapter, switch" },
		{ "[partition a]", ":1: [partition a] needs a pkey" },
		{ "[partition a]\npkey = 8010", "use 0x0001 to 0x7fff" },
		{ "[partition a]\npkey = 0x8000", "use 0x0001 to 0x7fff" },
		{ "[partition Default]\npkey = 0x1", "always 0x7fff" },
		{ P "[partition b]\npkey = 0x8001", ":3: partitions a and b have the same P_Key" },
		{ P "[partition A]\npkey = 0x2", ":3: [partition A] appears twice" },
		{ P "full = 0x11,\n 0x1g", ":4: full: 0x1g is not a port GUID" },
		{ P "full = 0x11\n#limited = 0x21,\n 0x31",
		  ":5: this line continues a setting that is commented out" },
		{ P "full = node01", "node01 is not a port GUID" },
		{ P "full = 0x100/0", "needs a port from 1 to 254" },
		{ P "full = 0x1-0x9", "range of GUIDs" },
		{ P "full = \"node01 HCA-1\"/1", "which the host itself sets" },
		{ P "full = g\n[group g]\nports = \"n\"/1",
		  ":3: full: g names a port by its description" },
		{ P "full = 0x11\nlimited = 0x11",
		  ":4: limited: 0x11 lists 0x0000000000000011, which is under \"full\"" },
		{ P "[multicast m]\nmgid = ff12:401b:8002::1\npartition = a", "must have 8001" },
		{ "[multicast m]\nmgid = ff12:401b:ffff::ffff:ffff", "is the broadcast group" },
		{ "[group all]", "call the group something else" },
		{ "[class a]\nshare = 5%", ":1: [class a] needs a line that sets sl" },
		{ C "share = 0.3", "such as 25%" },
		{ C "share = 5%\npriority = strict", "choose one" },
		{ C "share = 60%\n[class b]\nsl = 2\nshare = 41%",
		  ":4: with class b the shares add up to 101%" },
		{ C "share = 5%\n[class b]\nsl = 1\nshare = 5%", "both set the bandwidth of SL 1" },
		{ C "share = 5%\n[qos]\nsl2vl = 0", ":4: these tables would replace the shares" },
		{ C "[rule r]\nclass = b\nprotocol = 1", ":4: class = b is not a [class]" },
		{ C "[rule r]\nclass = a", ":3: [rule r] says nothing to match" },
		{ C "[rule r]\nclass = a\nprotocol =", ":5: protocol needs a value" },
		{ C "[rule r]\nclass = a\nsource =\n  ,", "source needs a value" },
		{ C "[rule r]\nclass = a\npartition = b", "neither a [partition]" },
		{ C "[rule r]\nclass = a\nsource = manager", "give its GUID" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct error error;

		if (config_parse(cases[i][0], "t.conf", &error))
			fail_msg("accepted: %s", cases[i][0]);
		assert_mentions(error.text, cases[i][1]);
	}
}

static void the_command_line_wins(UNUSED void **state)
{
	struct config_override overrides[] = { { "manager", "priority", "9" },
					       { "subnet", "lmc", "2" } };
	struct config_source source = { "o.conf", true, overrides, ARRAY_SIZE(overrides) };
	struct error error;

	write_file("o.conf", "\xef\xbb\xbf[manager]\npriority = 3\n");

	struct config *config = config_load(&source, &error);

	assert_true(config->priority == 9 && config->lmc == 2);
	config_free(config);
	overrides[1].value = "8";
	assert_null(config_load(&source, &error));
	assert_string_equal(error.text, "command line: lmc = 8 is not a number from 0 to 7");
}

static void only_an_optional_file_may_be_absent(UNUSED void **state)
{
	struct config_source source = { .path = "absent.conf" };
	struct error error;

	assert_null(config_load(&source, &error));
	assert_mentions(error.text, "absent.conf: No such file");
	source.optional = true;

	struct config *config = config_load(&source, &error);

	assert_false(config->from_file);
	config_free(config);
	source.path = ".";
	assert_null(config_load(&source, &error));
}

static void the_key_file_lies_beside_the_configuration(UNUSED void **state)
{
	struct error error;

	assert_int_equal(mkdir("etc", 0700), 0);
	write_file("etc/k.conf", "[security]\nm_key_file = keys");
	write_file("etc/keys", "# new\r\n" SECRET "\r\n\r\n 0x1234 # old\r\n");

	struct config *config =
		config_load(&(struct config_source){ .path = "etc/k.conf" }, &error);
	const struct m_key_source *keys = config->m_keys.at;

	assert_int_equal(config->m_keys.count, 2);
	assert_true(!keys[0].fixed && keys[0].secret[1] == 0x11 && keys[0].secret[31] == 0xf0);
	assert_true(keys[1].fixed && get_be64(keys[1].secret) == 0x1234);
	config_free(config);
}

static void assert_refused_in_secret(const char *text, const char *expected)
{
	struct error error;

	assert_null(config_parse(text, "t.conf", &error));
	assert_mentions(error.text, expected);
	assert_null(strstr(error.text, "1122"));
}

static void no_error_shows_a_key(UNUSED void **state)
{
	const char *conf = "[security]\nm_key_file = keys";

	assert_refused_in_secret("[security]\nsm_key = 0x1122g", "sm_key is not a key");
	assert_refused_in_secret("[security]\nsm_key 0x1122", "expected key = value");
	assert_refused_in_secret("[security]\nsm_key =\n 0x1122", "sm_key");
	assert_refused_in_secret("[security]\nm_key = 0x1122", "a file that m_key_file names");
	assert_refused_in_secret("[security]\nsa_key = 001122", "sa_key is not a key");
	assert_refused_in_secret("[security]\nm_key_file = " SECRET, "not the key");
	write_file("keys", "0x1\n" SECRET "0\n");
	assert_refused_in_secret(conf, "keys:2: expected a secret");
	write_file("keys", "# none\n");
	assert_refused_in_secret(conf, "holds no key");
	write_file("keys", "0x1\n0x2\n0x3\n0x4\n0x5\n0x6\n0x7\n0x8\n0x1122\n");
	assert_refused_in_secret(conf, "keys:9: more than 8 keys");
	write_file("keys", SECRET);
	assert_int_equal(chmod("keys", 0644), 0);
	assert_refused_in_secret(conf, "chmod o-rw");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_empty_file_gives_the_defaults),
		cmocka_unit_test(files_are_read_as_people_write_them),
		cmocka_unit_test(a_line_may_list_a_whole_subnet),
		cmocka_unit_test(values_are_read_whole_whatever_inih_does),
		cmocka_unit_test(errors_say_where_and_what_to_do),
		cmocka_unit_test(the_command_line_wins),
		cmocka_unit_test(only_an_optional_file_may_be_absent),
		cmocka_unit_test(the_key_file_lies_beside_the_configuration),
		cmocka_unit_test(no_error_shows_a_key),
	};

	return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
