/* Values as people say them, turned into what the wire and the manager need. */
#pragma once

#include "config/options.h"
#include "util/text.h"

enum {
	LONGEST_LIFETIME = 19, /* in a switch, any higher code means no limit */
	ENDLESS_LIFETIME
};

/* Each error completes a sentence that begins with the text. */
bool value_parse_mtu(const char *text, unsigned *code, struct error *error);
bool value_parse_rate(const char *text, unsigned *code, struct error *error);
bool value_parse_pkey(const char *text, unsigned *base, struct error *error);
bool value_check_name(const char *text, struct error *error);

/* "100G". */
struct label value_rate_name(unsigned code);

/* Into an unsigned. */
setter_fn set_number, set_mtu, set_rate, set_vls, set_pkey, set_share;
setter_fn set_lifetime; /* a code up to the option's maximum, which may be ENDLESS_LIFETIME */

/* Into a bool. */
setter_fn set_bool, set_priority;

/* Into a usec_t. An interval may also be "never", which is 0. */
setter_fn set_duration, set_interval;

/* Into a string to free(), which is NULL if the value is empty. */
setter_fn set_path, set_port, set_listen;

/* Onto such a string, after a space. */
setter_fn add_host_name;

/* Each into the one type that its option has. */
setter_fn set_size, set_key, set_prefix, set_mgid, set_log_level, set_engine;

/* Each adds one item to a list. */
setter_fn add_guid, add_range, add_protocol, add_sl2vl, add_arbitration;
