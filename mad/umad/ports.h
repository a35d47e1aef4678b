/* The host's RDMA ports, and which of them to manage a subnet through. */
#pragma once

#include <infiniband/umad.h>

#include "util/text.h"
#include "util/vec.h"

struct hca_port {
	char device[UMAD_CA_NAME_LEN];
	int number;
	uint64_t guid;
	bool infiniband;  /* not RoCE or iWARP */
	bool sm_disabled; /* no QP0: a virtual function, or the GSI half of a multi-plane adapter */
	bool link_up;
};

typedef VEC(struct hca_port) hca_port_vec;

/*
 * Where SMPs go, and where the SA and PerfMgt do. They are one port, except on a multi-plane
 * adapter, which shows as two devices whose ports share a GUID.
 */
struct hca_choice {
	struct hca_port smi;
	struct hca_port gsi;
};

enum hca_result {
	HCA_READY,
	HCA_NOT_YET,  /* the device or its link may still appear */
	HCA_UNUSABLE, /* waiting will not help */
};

/* A port that may manage a subnet, now or later. */
struct hca_candidate {
	struct hca_choice choice;
	bool ready;
	struct error why; /* it is not ready, or was not chosen */
};

typedef VEC(struct hca_candidate) hca_candidate_vec;

/*
 * Fills an empty list with the candidates, best first. 'wanted' is a port GUID, "mlx5_0",
 * "mlx5_0:1", or NULL for any InfiniBand port. Unless one is ready, the error says why.
 */
enum hca_result hca_find(const char *wanted, hca_candidate_vec *candidates, struct error *error);

/* "mlx5_0 port 1" */
struct label hca_port_name(const struct hca_port *port);
