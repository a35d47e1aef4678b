/* A manager with a console in the lab, and a configuration file to edit. */
#pragma once

#include "sm/control/console.h"
#include "tests/support/testbed.h"
#include "tests/support/text_checks.h"

struct control_fixture {
	struct testbed_manager *manager;
	struct health *health;
	struct console *console;
	struct config_source source;
	char path[64];
	struct buffer answer;
};

struct testbed *fixture_testbed(const char *shape);

/* Starts a manager, with another's secret if there is one, and does not wait for it. */
struct control_fixture *fixture_open(struct testbed *bed, const char *port, const char *config);

/* Both at once, on host0, and settled. */
struct control_fixture *fixture_on(const char *shape, const char *config);

void fixture_write_config(struct control_fixture *fixture, const char *config);

/* Kills the manager and starts it again, from its file and its disk. */
void fixture_restart(struct control_fixture *fixture);

/* Frees the testbed too, with its other fixtures. */
void fixture_close(struct control_fixture *fixture);

/* A command under way, and a caller that a test can make slow. */
struct errand {
	struct caller caller;
	struct call *call; /* NULL once it has finished */
	struct buffer output;
	struct error failure;
	bool slow; /* it has no room after each write */
};

/* The words are parted by spaces, and "--json" may come first. */
void errand_start(struct errand *errand, struct control_fixture *fixture, const char *command);
void errand_wait(struct errand *errand, struct control_fixture *fixture);

/*
 * Each runs a command to its end. The one must succeed, and returns its output with "|" between
 * cells; the other must fail, and returns why. The text lasts until the next command.
 */
PRINTF_LIKE(2, 3) const char *fixture_ask(struct control_fixture *fixture, const char *format, ...);
PRINTF_LIKE(2, 3)
const char *fixture_refusal(struct control_fixture *fixture, const char *format, ...);
