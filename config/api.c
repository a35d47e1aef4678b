/* [api], and its file of credentials. No message here may show a secret. */
#include <sodium.h>

#include "config/loader.h"
#include "config/values.h"

enum {
	MAX_USERS = 256
};

static void digest_secret(const char *secret, struct api_user *user)
{
	crypto_generichash(user->digest, sizeof(user->digest), (const uint8_t *)secret,
			   strlen(secret), NULL, 0);
}

const struct api_user *config_find_user(const struct config *config, const char *name,
					const char *secret)
{
	struct api_user asking;

	digest_secret(secret, &asking);
	vec_foreach(user, &config->api_users)
		if (!sodium_memcmp(user->digest, asking.digest, sizeof(asking.digest)) &&
		    (!name || !strcmp(user->name, name)))
			return user;
	return NULL;
}

static bool add_user(struct config *config, char *line, struct error *error)
{
	char *secret = strchr(line, ':');
	struct api_user user = { 0 };

	if (!secret || !secret[1])
		return error_set(error, "expected name:secret");
	*secret++ = '\0';
	line = text_trim(line);
	secret = text_trim(secret);
	if (!*line || strlen(line) >= sizeof(user.name))
		return error_set(error, "a name takes 1 to %zu bytes", sizeof(user.name) - 1);
	if (config->api_users.count == MAX_USERS)
		return error_set(error, "more than %d users", MAX_USERS);
	if (config_find_user(config, NULL, secret))
		return error_set(error, "another line has this secret, so a token would name both");
	text_sanitize(user.name, line, strlen(line));
	digest_secret(secret, &user);
	vec_push(&config->api_users, user);
	return true;
}

/* A secret may hold a '#', so only whole lines are comments. */
bool credentials_parse(struct config *config, char *text, const char *name, struct error *error)
{
	unsigned number = 0;

	for (char *line; (line = text_next_line(&text));) {
		number++;
		text_blank_hard_spaces(line);
		line = text_trim(line);
		if (*line && *line != '#' && !add_user(config, line, error))
			return error_prefix(error, "%s:%u: ", name, number);
	}
	return config->api_users.count || error_set(error, "%s has no line of name:secret", name);
}

bool set_credentials_file(const struct setting *setting, struct error *error)
{
	return read_secret_file(setting, credentials_parse, error);
}

static bool is_loopback(const char *address)
{
	return !strchr(address, ':') || !strncmp(address, "127.", strlen("127.")) ||
	       !strncmp(address, "[::1]", strlen("[::1]"));
}

bool api_check(struct loader *loader, struct error *error)
{
	const struct config *config = loader->config;

	if (!config->api_listen)
		return true;
	loader_blame(loader, SECTION_API, "listen");
	if (!config->api_users.count)
		return error_set(error, "the API needs a credentials_file");
	if (!config->api_certificate != !config->api_key)
		return error_set(error, "the API needs both certificate_file and key_file for TLS");
	return config->api_key || is_loopback(config->api_listen) ||
	       error_set(error, "beyond loopback the API needs TLS: set certificate_file and "
				"key_file");
}
