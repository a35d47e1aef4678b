/* What a node's host would show under /sys/class/infiniband and /sys/class/infiniband_mad. */
#pragma once

#include "lab/device/lab.h"
#include "util/buffer.h"

enum lab_entry {
	LAB_NO_ENTRY,
	LAB_FILE,
	LAB_FOLDER, /* its content is a name on each line */
};

/* Modifies the path. */
enum lab_entry lab_sysfs_read(struct lab *lab, uint32_t node, char *path, struct buffer *content);

/* The end port of umadN and issmN, or NONE. */
uint32_t lab_device_port(const struct lab *lab, uint32_t node, uint64_t number);
