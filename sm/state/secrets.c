#include "sm/state/secrets.h"

#include "util/bytes.h"

struct secrets {
	struct m_key_source sources[MAX_SECRETS];
	uint32_t count;
};

static void *create(void)
{
	return xcalloc(1, sizeof(struct secrets));
}

static void destroy(void *value)
{
	explicit_bzero(value, sizeof(struct secrets));
	free(value);
}

static void add(struct secrets *secrets, const struct m_key_source *source)
{
	for (uint32_t i = 0; i < secrets->count; i++)
		if (secrets->sources[i].fixed == source->fixed &&
		    !memcmp(secrets->sources[i].secret, source->secret, SECRET_SIZE))
			return;
	if (secrets->count < MAX_SECRETS)
		secrets->sources[secrets->count++] = *source;
}

static bool parse_line(void *value, char *line)
{
	const char *word = text_next_word(&line, " ");
	struct m_key_source source;
	uint64_t number;

	if (!word)
		return false;
	source.fixed = !strcmp(word, "fixed");
	if (!source.fixed && strcmp(word, "secret") != 0)
		return false;
	for (size_t at = 0; at < SECRET_SIZE; at += sizeof(number)) {
		word = text_next_word(&line, " ");
		if (!word || !text_parse_number(word, &number))
			return false;
		put_be64(source.secret + at, number);
	}
	add(value, &source);
	return true;
}

static void format(const void *value, struct buffer *body)
{
	for (uint32_t i = 0; i < secrets_count(value); i++) {
		const struct m_key_source *source = secrets_at(value, i);

		buffer_puts(body, source->fixed ? "fixed" : "secret");
		for (size_t at = 0; at < SECRET_SIZE; at += sizeof(uint64_t))
			buffer_printf(body, " 0x%016" PRIx64, get_be64(source->secret + at));
		buffer_puts(body, "\n");
	}
}

const struct state_document secrets_document = {
	.name = "keys",
	.version = 1,
	.create = create,
	.parse_line = parse_line,
	.format = format,
	.destroy = destroy,
	.if_damaged = "only the M_Keys in m_key_file are tried",
	.is_local = true,
};

const struct state_document own_secret_document = {
	.name = "secret",
	.version = 1,
	.create = create,
	.parse_line = parse_line,
	.format = format,
	.destroy = destroy,
	.if_damaged = "a master makes another, and a standby needs a new copy",
	.is_local = true,
};

const struct m_key_source *own_secret_of(const struct state *state)
{
	const struct secrets *secrets = state_value(state, &own_secret_document);

	return secrets->count && !secrets->sources->fixed ? secrets->sources : NULL;
}

void own_secret_make(struct state *state, struct env *env)
{
	struct secrets *secrets = create();

	env_random(env, secrets->sources->secret, SECRET_SIZE);
	secrets->count = 1;
	state_record(state, &own_secret_document, secrets);
}

void own_secret_read_again(struct state *state)
{
	struct secrets *secrets = state_read_again(state, &own_secret_document).value;

	if (secrets)
		state_record(state, &own_secret_document, secrets);
}

const struct secrets *secrets_of(const struct state *state)
{
	return state_value(state, &secrets_document);
}

uint32_t secrets_count(const struct secrets *secrets)
{
	return secrets->count;
}

const struct m_key_source *secrets_at(const struct secrets *secrets, uint32_t index)
{
	return &secrets->sources[index];
}

void secrets_record(struct state *state, struct keyring keyring, const struct config *config)
{
	const struct secrets *before = secrets_of(state);
	struct secrets *secrets = create();

	for (uint32_t i = 0; i < keyring.count; i++)
		add(secrets, &keyring.sources[i]);
	vec_foreach(source, &config->m_keys)
		add(secrets, source);
	for (uint32_t i = 0; i < before->count; i++)
		add(secrets, &before->sources[i]);
	state_record(state, &secrets_document, secrets);
}
