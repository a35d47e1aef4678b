/*
 * Asks the SA for a path again and again, as a host would: at whatever LID its port names. When it
 * is told to stop, it prints the longest time between two answers.
 */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "mad/wire.h"
#include "util/clock.h"

enum {
	TIMEOUT_MS = 10,
	PAUSE_US = 2000,
};

static volatile sig_atomic_t stopping;

static void stop(UNUSED int signal)
{
	stopping = true;
}

static bool is_answered(struct ibmad_port *port, ibmad_gid_t gid)
{
	uint8_t record[IB_MAD_SIZE];
	ib_portid_t manager = { 0 };

	return ib_resolve_smlid_via(&manager, TIMEOUT_MS, port) == 0 &&
	       ib_path_query_via(port, gid, gid, &manager, record) > 0;
}

int main(void)
{
	int classes[] = { IB_SMI_CLASS, IB_SMI_DIRECT_CLASS, IB_SA_CLASS };
	struct ibmad_port *port = mad_rpc_open_port(NULL, 0, classes, ARRAY_SIZE(classes));
	usec_t last = 0, longest = 0;
	ibmad_gid_t gid;

	if (!port || ib_resolve_self_via(&(ib_portid_t){ 0 }, &(int){ 0 }, &gid, port) < 0)
		return EXIT_FAILURE;
	mad_rpc_set_retries(port, 1);
	mad_rpc_set_timeout(port, TIMEOUT_MS);
	signal(SIGTERM, stop);
	for (; !stopping; usleep(PAUSE_US)) {
		if (!is_answered(port, gid))
			continue;

		usec_t now = clock_read(CLOCK_MONOTONIC);

		if (last)
			longest = MAX(longest, now - last);
		else
			fputs("answered\n", stderr);
		last = now;
	}
	printf("gap %" PRIu64 "\n", MAX(longest, clock_read(CLOCK_MONOTONIC) - last));
	mad_rpc_close_port(port);
	return EXIT_SUCCESS;
}
