/* Faults and questions in words, for ibsmlab and for scenario files. See ibsmlab(1). */
#pragma once

#include "lab/device/lab.h"
#include "util/buffer.h"

/* 'words' is a command and its arguments, then NULL. What it has to say is appended to 'out'. */
bool lab_command(struct lab *lab, char *const *words, struct buffer *out, struct error *error);

bool lab_is_command(const char *name);

/* Appends a line for each command. */
void lab_command_help(struct buffer *out);
