/* A machine at an end port, for a test's manager: virtual timers, jobs, a disk and a log. */
#pragma once

#include "lab/device/lab.h"
#include "mad/transport.h"
#include "util/env.h"

struct lab_disk_file {
	char *name;
	struct buffer content;
};

struct lab_host {
	struct env env;
	struct lab *lab;
	uint32_t port;

	/* A test may change these at any time. */
	usec_t job_time; /* a job runs, and is done, this long after it starts */
	int disk_error;	 /* such as ENOSPC: every save fails with it */
	bool echo;	 /* print the log on standard error as well */
	VEC(struct lab_disk_file) disk;
	struct buffer log; /* lines such as "warning: text" */
};

struct lab_host *lab_host_create(struct lab *lab, uint32_t port);
void lab_host_destroy(struct lab_host *host);

/* Registers a manager's agents and sets IsSM. NULL if another manager holds the port. */
struct transport *lab_host_open(struct lab_host *host);

/* As when the process ends: the port is released, and only the disk and the log remain. */
void lab_host_close(struct lab_host *host);

/* A busy or stopped process: it keeps the port, but its timers, jobs and MADs wait. */
void lab_host_pause(struct lab_host *host, usec_t duration);

/* A stored file's content, to inspect or damage; NULL if there is none. */
struct buffer *lab_host_file(struct lab_host *host, const char *name);
void lab_host_wipe_disk(struct lab_host *host);
