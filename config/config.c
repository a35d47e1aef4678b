#include "config/config.h"

#include "qos/partitions.h"
#include "util/hash.h"

static char *copy_text(const char *text)
{
	return text ? xstrdup(text) : NULL;
}

struct config *config_copy(const struct config *config)
{
	struct config *copy = xmemdup(config, sizeof(*config));

	copy->port = copy_text(config->port);
	copy->node_name_map = copy_text(config->node_name_map);
	copy->expected_topology = copy_text(config->expected_topology);
	copy->http_listen = copy_text(config->http_listen);
	copy->http_hosts = copy_text(config->http_hosts);
	copy->api_listen = copy_text(config->api_listen);
	copy->api_certificate = copy_text(config->api_certificate);
	copy->api_key = copy_text(config->api_key);
	copy->listing = NULL;
	vec_unshare(&copy->api_users);
	vec_unshare(&copy->api_pkeys);
	vec_unshare(&copy->routing.roots);
	vec_unshare(&copy->m_keys);
	vec_unshare(&copy->pinned_lids);
	vec_unshare(&copy->routes);
	copy->qos = qos_policy_share(config->qos);
	copy->partitions = partitions_copy(config->partitions);
	return copy;
}

uint64_t config_digest(const struct config *config)
{
	uint64_t digest = config->settings_digest;

	vec_foreach(pin, &config->pinned_lids)
		digest += hash_mix(hash_mix(pin->guid) + pin->lid);
	if (config->keyring.count)
		digest += hash_bytes(config->keyring.sources[0].secret, SECRET_SIZE);
	return digest;
}

void config_free(struct config *config)
{
	if (!config)
		return;
	free(config->port);
	free(config->node_name_map);
	free(config->expected_topology);
	free(config->http_listen);
	free(config->http_hosts);
	free(config->api_listen);
	free(config->api_certificate);
	free(config->api_key);
	free(config->listing);
	vec_free(&config->api_users);
	vec_free(&config->api_pkeys);
	vec_free(&config->routing.roots);
	vec_foreach(key, &config->m_keys)
		explicit_bzero(key, sizeof(*key));
	vec_free(&config->m_keys);
	explicit_bzero(&config->keyring, sizeof(config->keyring));
	vec_free(&config->pinned_lids);
	vec_free(&config->routes);
	qos_policy_release(config->qos);
	partitions_free(config->partitions);
	free(config);
}

char *config_path_beside(const char *file, const char *path)
{
	const char *slash = strrchr(file, '/');

	if (*path == '/' || !slash)
		return xstrdup(path);
	return xasprintf("%.*s/%s", (int)(slash - file), file, path);
}
