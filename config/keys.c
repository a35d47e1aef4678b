/* The files of secrets. No message here may show any part of a line, nor a name that might be a
 * key. */
#include <errno.h>
#include <strings.h>
#include <sys/stat.h>

#include "config/loader.h"
#include "config/values.h"
#include "util/bytes.h"
#include "util/file.h"

enum {
	MAX_KEY_FILE_SIZE = 64 << 10,
	DIGITS_PER_WORD = 16
};

static bool parse_secret(const char *text, uint8_t secret[SECRET_SIZE])
{
	if (strlen(text) != 2 * (size_t)SECRET_SIZE)
		return false;
	for (uint64_t word; *text; text += DIGITS_PER_WORD, secret += sizeof(word)) {
		if (!text_parse_number(text_label("0x%.*s", DIGITS_PER_WORD, text).text, &word))
			return false;
		put_be64(secret, word);
	}
	return true;
}

static bool add_key(struct config *config, const char *text, struct error *error)
{
	if (config->m_keys.count == MAX_M_KEYS)
		return error_set(error, "more than %d keys; remove the oldest", MAX_M_KEYS);

	struct m_key_source *source = vec_add(&config->m_keys);
	uint64_t key;

	source->fixed = !strncasecmp(text, "0x", 2) && text_parse_number(text, &key);
	if (source->fixed)
		put_be64(source->secret, key);
	return source->fixed || parse_secret(text, source->secret) ||
	       error_set(error,
			 "expected a secret of 64 hexadecimal digits, or 0x and a key of up to 16");
}

bool m_keys_parse(struct config *config, char *text, const char *name, struct error *error)
{
	unsigned number = 0;

	for (char *line; (line = text_next_line(&text));) {
		number++;
		*strchrnul(line, '#') = '\0';
		line = text_trim(line);
		if (*line && !add_key(config, line, error))
			return error_prefix(error, "%s:%u: ", name, number);
	}
	return config->m_keys.count ||
	       error_set(error, "%s holds no key; to remove protection, put 0x0 above the old key",
			 name);
}

static bool check_access(const char *path, struct error *error)
{
	const char *base = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
	struct stat status;

	if (stat(path, &status) < 0) {
		if (errno == ENOENT && !base[strspn(base, "0123456789abcdefABCDEFxX")])
			return error_set(error,
					 "no such file; give the file's path here, not the key");
		return error_set(error, "%s: %s", path, strerror(errno));
	}
	if (!S_ISREG(status.st_mode))
		return error_set(error, "%s is not a regular file", path);
	if (status.st_mode & (S_IROTH | S_IWOTH))
		return error_set(error, "%s is open to all users; run chmod o-rw on it", path);
	return true;
}

bool read_secret_file(const struct setting *setting, secret_parser_fn *parse, struct error *error)
{
	if (!*setting->text)
		return true;

	char *path = config_path_beside(setting->loader->path, setting->text);
	struct buffer text = { 0 };
	bool good = check_access(path, error) &&
		    file_read_text(path, MAX_KEY_FILE_SIZE, &text, error) &&
		    parse(setting->loader->config, text.data, path, error);

	if (text.data)
		explicit_bzero(text.data, text.length);
	buffer_free(&text);
	free(path);
	return good || error_prefix(error, "cannot be used: ");
}

bool set_m_key_file(const struct setting *setting, struct error *error)
{
	return read_secret_file(setting, m_keys_parse, error);
}

bool set_sm_key(const struct setting *setting, struct error *error)
{
	setting->loader->config->has_sm_key = true;
	return set_key(setting, error);
}

bool security_check(struct loader *loader, struct error *error)
{
	const struct config *config = loader->config;

	if (config->m_key_protection || !config->protect)
		return true;
	loader_blame(loader, SECTION_SECURITY, "m_key_protection");
	return error_set(error, "m_key_protection = 0 shows each key to whoever asks, so it needs "
				"protect = no");
}
