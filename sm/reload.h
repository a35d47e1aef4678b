/* Reloads. All that can refuse one is checked before anything is stored or applied. */
#pragma once

struct manager;

void reload_init(struct manager *m);
void reload_free(struct manager *m);

/* Reads the node-name map of the first configuration. */
void reload_start(struct manager *m);

/* Logs the odd lines of the node-name map in force. */
void reload_warn_of_names(struct manager *m);

/* Starts the reload that had to wait for another change. */
void reload_take_turn(struct manager *m);
