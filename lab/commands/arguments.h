/* Reading the words of a command. A function that fails has set the error. */
#pragma once

#include "lab/device/lab.h"
#include "util/buffer.h"

/* A command at work. Each lab_take_...() uses up the words that it reads. */
struct lab_call {
	struct lab *lab;
	char *const *words;
	struct buffer *out;
	struct error *error;
};

/* A name that the user may give, and what it stands for. */
struct lab_choice {
	const char *name;
	size_t value;
};

bool lab_take_word(struct lab_call *call, const char *what, const char **word);
bool lab_call_is_complete(struct lab_call *call);
bool lab_take_node(struct lab_call *call, uint32_t *node);
bool lab_take_port(struct lab_call *call, uint32_t *port);

/* A port, or a switch and then the node at the other end. */
bool lab_take_cable(struct lab_call *call, uint32_t *port);

bool lab_take_number(struct lab_call *call, uint64_t least, uint64_t most, uint64_t *value);
bool lab_take_duration(struct lab_call *call, usec_t *time);

/* The choices end with one that has no name. */
bool lab_take_choice(struct lab_call *call, const struct lab_choice *choices, size_t *value);

/* Takes the next word only if it is this one. It is no error if it is not. */
bool lab_take_if(struct lab_call *call, const char *word);

/* A number, or the port that has the LID. */
bool lab_take_lid(struct lab_call *call, uint64_t *lid);
