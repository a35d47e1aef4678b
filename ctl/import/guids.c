/* The files that have a GUID on each line: the roots, and guid2lid. */
#include "ctl/import/importer.h"

/* A line that is no GUID may be the name of a port group, which NVIDIA's version allows. */
bool convert_roots(struct importer *importer, char *text, struct error *error)
{
	for (char *line; (line = importer_next_line(importer, &text));) {
		struct label word = text_label("%.*s", (int)strcspn(line, " \t,"), line);
		const char *rest = line + strlen(word.text);
		uint64_t guid;

		if (!opensm_number(word.text, UINT64_MAX, &guid, error) || !guid) {
			importer_note(importer,
				      "the root \"%.60s\" is not carried over: it is not a GUID; "
				      "if it is a port group, add its switches to [routing] roots",
				      line);
			continue;
		}
		importer_list(importer, SECTION_ROUTING, "roots",
			      text_label("0x%016" PRIx64, guid).text);
		if (*rest == ',' || strstr(rest, " 0x"))
			importer_note(importer, "only the first GUID of this line is carried over: "
						"OpenSM expects one alone");
	}
	return true;
}

static bool convert_lid(struct importer *importer, char *line, struct map taken[2],
			struct error *error)
{
	const char *guid_text = text_next_word(&line, " \t"),
		   *lid_text = text_next_word(&line, " \t");
	uint64_t guid, lid;

	if (!lid_text)
		return error_set(error, "expected a port GUID, its first LID and its last");
	if (!opensm_number(guid_text, UINT64_MAX, &guid, error) ||
	    !opensm_number(lid_text, UINT16_MAX, &lid, error))
		return false;
	if (!guid || !lid || lid > MAX_UNICAST_LID || map_get(&taken[0], guid) != NONE ||
	    map_get(&taken[1], lid) != NONE) {
		importer_note(importer,
			      "LID %" PRIu64 " of 0x%016" PRIx64 " is not carried over: it is "
			      "invalid, or an earlier line has the same LID or GUID",
			      lid, guid);
		return true;
	}
	map_put(&taken[0], guid, 0);
	map_put(&taken[1], lid, 0);
	buffer_printf(&importer->sections[SECTION_LIDS], "0x%016" PRIx64 " = %" PRIu64 "\n", guid,
		      lid);
	return true;
}

bool convert_guid2lid(struct importer *importer, char *text, struct error *error)
{
	struct map guids_and_lids[2] = { 0 };
	bool good = true;

	for (char *line; good && (line = importer_next_line(importer, &text));)
		good = convert_lid(importer, line, guids_and_lids, error);
	map_free(&guids_and_lids[0]);
	map_free(&guids_and_lids[1]);
	return good;
}
