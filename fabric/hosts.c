#include "fabric/hosts.h"

#include <ctype.h>
#include <strings.h>

bool host_character_is_plain(char c)
{
	return isalnum((unsigned char)c) || c == '-' || c == '_' || c == '.';
}

struct label host_name_in(const char *description)
{
	struct label name = { 0 };
	size_t length = 0;

	while (length < DESCRIPTION_LENGTH && host_character_is_plain(description[length]))
		length++;
	if (description[length] && description[length] != ' ')
		return name;
	if (!strstr(description, "Mellanox Technologies") &&
	    strncasecmp(description, "localhost", 9) != 0)
		memcpy(name.text, description, length);
	return name;
}
