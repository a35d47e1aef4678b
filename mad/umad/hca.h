/*
 * The transport on libibumad: a port opened as the subnet manager's.
 *
 * A thread reads each umad device into an inbox, so the kernel's queue, which is first come first
 * served, stays short whatever the loop is doing. Sends go straight from the loop.
 */
#pragma once

#include "mad/transport.h"
#include "mad/umad/ports.h"

struct hca_opened {
	struct hca *hca;
	struct hca_choice choice;
	hca_candidate_vec others; /* the ports that were not chosen, each with why */
};

/*
 * Chooses a port as hca_find() lists them, registers the agents and sets IsSM. If 'wanted' is NULL,
 * a port that another manager holds is passed over for the next that is ready.
 *
 * With HCA_READY, the caller closes the port and frees the list. Otherwise the error names the
 * device, port and cause.
 */
enum hca_result hca_open(const char *wanted, struct hca_opened *opened, struct error *error);

/* Clears IsSM at once, then gives the last sends a moment to complete. */
void hca_close(struct hca *hca);

struct transport *hca_transport(struct hca *hca);

/* When this is readable, call hca_deliver(). */
int hca_fd(const struct hca *hca);

/*
 * Passes waiting MADs to the transport's user, and adds those that had to be dropped to *shed.
 * Returns false once the device is gone.
 */
bool hca_deliver(struct hca *hca, uint64_t *shed, struct error *error);
