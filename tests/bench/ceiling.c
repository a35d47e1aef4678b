/*
 * How many SMPs a second a simulator can answer: it reads the neighbour's NodeInfo again and again
 * with a full window, first through bare libibumad and then through the daemon's transport.
 */
#include <poll.h>
#include <stdio.h>

#include "mad/umad/hca.h"
#include "mad/wire.h"
#include "util/clock.h"

enum {
	WINDOW = 64,
	TOTAL = 300000,
	TIMEOUT_MS = 5000,
};

static struct hca_choice choice;
static unsigned sent, answered;

static _Noreturn void give_up(const char *why)
{
	fprintf(stderr, "ceiling: %s\n", why);
	exit(EXIT_FAILURE);
}

static void write_request(struct umad_smp *smp)
{
	*smp = (struct umad_smp){
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
		.class_version = 1,
		.method = UMAD_METHOD_GET,
		.hop_cnt = 1,
		.tid = htobe64(++sent),
		.attr_id = htobe16(UMAD_SM_ATTR_NODE_INFO),
		.dr_slid = PERMISSIVE_LID,
		.dr_dlid = PERMISSIVE_LID,
		.initial_path = { 0, choice.smi.number },
	};
}

static bool window_has_room(void)
{
	return sent < TOTAL && sent - answered < WINDOW;
}

static void run_bare(void)
{
	int fd = umad_open_port(choice.smi.device, choice.smi.number);
	int agent = umad_register(fd, UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1, 0, NULL);
	void *umad = xcalloc(1, umad_size() + MAD_SIZE);

	for (; answered < TOTAL; answered++) {
		while (window_has_room()) {
			write_request(umad_get_mad(umad));
			umad_set_addr(umad, PERMISSIVE_LID, 0, 0, 0);
			umad_send(fd, agent, umad, MAD_SIZE, TIMEOUT_MS, 0);
		}
		if (umad_recv(fd, umad, &(int){ MAD_SIZE }, TIMEOUT_MS) < 0 || umad_status(umad))
			give_up("no answer");
	}
	free(umad);
	umad_close_port(fd);
}

static void fill_window(struct transport *transport)
{
	struct umad_smp smp;
	struct mad_packet packet = { .address.lid = PERMISSIVE_LID,
				     .mad = (void *)&smp,
				     .length = MAD_SIZE };

	while (window_has_room()) {
		write_request(&smp);
		transport->send(transport, &packet, TIMEOUT_MS * MSEC, 0);
	}
}

static void count_answer(void *context, const struct mad_packet *packet)
{
	if (packet->expired)
		give_up("no answer");
	answered += ((const struct umad_hdr *)packet->mad)->method == UMAD_METHOD_GET_RESP;
	fill_window(context);
}

static void run_transport(void)
{
	struct error error;
	struct hca_opened opened;

	if (hca_open(NULL, &opened, &error) != HCA_READY)
		give_up(error.text);
	vec_free(&opened.others);

	struct hca *hca = opened.hca;
	struct transport *transport = hca_transport(hca);
	struct pollfd ready = { .fd = hca_fd(hca), .events = POLLIN };

	transport->receive = count_answer;
	transport->context = transport;
	fill_window(transport);
	while (answered < TOTAL)
		if (poll(&ready, 1, TIMEOUT_MS) != 1 || !hca_deliver(hca, &(uint64_t){ 0 }, &error))
			give_up("no answer");
	hca_close(hca);
}

static void measure(const char *name, void (*run)(void))
{
	usec_t start = clock_read(CLOCK_MONOTONIC);

	sent = answered = 0;
	run();
	printf("%s %" PRIu64 "\n", name, TOTAL * SECOND / (clock_read(CLOCK_MONOTONIC) - start));
}

int main(void)
{
	hca_candidate_vec candidates = { 0 };
	struct error error;

	if (hca_find(NULL, &candidates, &error) != HCA_READY)
		give_up(error.text);
	choice = candidates.at[0].choice;
	vec_free(&candidates);
	measure("bare_smps_per_second", run_bare);
	measure("transport_smps_per_second", run_transport);
	return EXIT_SUCCESS;
}
