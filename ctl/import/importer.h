/*
 * An import in progress. Each converter takes the text of one of OpenSM's files, which it may cut
 * up, and adds to the sections of the result. What OpenSM would misread is an error, and what ibsmd
 * cannot do is a note.
 */
#pragma once

#include "config/options.h"
#include "qos/partitions.h"
#include "util/buffer.h"

#define NO_ADAPTIVE "adaptive routing is not supported; ibsmd installs static, balanced routes"

/* A line of opensm.conf. */
struct opensm_setting {
	char *key, *value;
	unsigned line;
	bool misspelt; /* so that OpenSM ignores it */
};

/* What OpenSM says of a multicast group. */
struct opensm_group {
	uint8_t mgid[16];
	uint64_t mtu, rate, sl, qkey, traffic_class, flow_label;
	uint16_t scopes; /* a bit for each; none stands for link-local */
};

struct opensm_partition {
	char *opensm_name;
	struct partition partition;
	struct map member_by_guid;
	unsigned sl, ipoib_sl;
};

/* Starts zeroed. */
struct importer {
	const char *path; /* the file and line being converted, for notes and errors */
	unsigned line;
	bool rejection_noted; /* for that file */
	struct buffer sections[SECTION_COUNT];
	struct buffer notes, sources;
	struct map names; /* of the sections written */
	unsigned names_taken;
	struct label class_by_sl[SL_COUNT]; /* "" until it is written */

	VEC(struct opensm_setting) settings;
	VEC(struct opensm_partition) partitions; /* the default one first; none without a file */
	bool is_nvidia;				 /* so NVIDIA's defaults apply */
	bool qos;				 /* OpenSM has QoS on */
	bool has_qos_policy;			 /* set it before the partitions are converted */
};

/* Says which file the next converter is given. */
void importer_begin(struct importer *importer, const char *path);

typedef bool converter_fn(struct importer *importer, char *text, struct error *error);

/* Run those that apply in this order: each uses what the ones before it found. */
converter_fn convert_settings, convert_partitions, convert_qos_policy, convert_roots,
	convert_prefix_routes, convert_guid2lid;

/* Appends the configuration, which config_parse() has accepted. */
bool importer_finish(struct importer *importer, struct buffer *result, struct error *error);
void importer_free(struct importer *importer);

/* The last line that sets the key, or NULL if there is none or it says "(null)". */
const struct opensm_setting *importer_setting(const struct importer *importer, const char *key);
bool importer_is_true(const struct importer *importer, const char *key);
uint64_t importer_number(const struct importer *importer, const char *key, uint64_t otherwise);

/* The same, whatever the line says. */
const struct opensm_setting *importer_last_line(const struct importer *importer, const char *key);

/* Where distributions put its files. NULL ends the list. */
extern const char *const opensm_folders[];

/* NULL if no version of OpenSM is known to have this option. */
const char *opensm_default(const char *key, bool is_nvidia);
bool opensm_same_value(const char *value, const char *initial);

/* The advice may be NULL. */
void importer_note_dropped(struct importer *importer, const struct opensm_setting *setting,
			   const char *advice);

/* The rest is for the converters. */

/* Whether the settings look more like those of NVIDIA's version. */
bool opensm_is_nvidia(const struct importer *importer);

/* Why an option is not carried over, or what to use instead. NULL if there is nothing to add. */
const char *opensm_advice(const char *key);

bool opensm_is_qos_table(const char *key);
bool convert_qos_tables(struct importer *importer, struct error *error);

PRINTF_LIKE(2, 3) void importer_note(struct importer *importer, const char *format, ...);

/* For a file whose meaning is clear, but which OpenSM cannot read. It is said once. */
void importer_note_rejection(struct importer *importer, const char *cause);

/* Notes what an editor has left in a partitions or policy file that makes OpenSM reject it. */
void importer_check_saved_form(struct importer *importer, const char *text);

/* Cuts off the next line that is not empty once its comment is gone, and counts lines. */
char *importer_next_line(struct importer *importer, char **cursor);

/* Starts a section under a valid name that is like 'wish' and not yet taken, and returns that. */
struct label importer_section(struct importer *importer, enum section_id id, const char *wish);

/* The name of a class that does no more than set this SL. */
struct label importer_class_of_sl(struct importer *importer, unsigned sl);

/* Adds an item to a list in the latest section of this kind. */
void importer_list(struct importer *importer, enum section_id id, const char *key,
		   const char *item);

/* A number as OpenSM reads it: decimal, hexadecimal after 0x, or octal after 0. */
bool opensm_number(const char *text, uint64_t max, uint64_t *value, struct error *error);

/* Cuts the text at the first separator, and returns the rest, trimmed; NULL if there is none. */
char *opensm_cut(char *text, char separator);
