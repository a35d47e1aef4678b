#include "sm/subnet/journal.h"

enum {
	EVENTS_PER_PERIOD = 200
};

#define EVENT_PERIOD (10 * SECOND)

struct journal {
	struct env *env;
	journal_listener_fn *listener;
	void *context;

	uint64_t events;
	usec_t period_began;
	uint32_t events_in_period;
	uint32_t left_out;
};

struct journal *journal_create(struct env *env, journal_listener_fn *listener, void *context)
{
	struct journal *journal = xmalloc(sizeof(*journal));

	*journal = (struct journal){ .env = env, .listener = listener, .context = context };
	return journal;
}

void journal_destroy(struct journal *journal)
{
	free(journal);
}

void journal_vlog(struct journal *journal, struct log_limit *limit, int level, const char *format,
		  va_list args)
{
	struct buffer text = { 0 };

	if (limit && !log_limit_allows(limit, env_now(journal->env)))
		return;
	buffer_vprintf(&text, format, args);
	if (limit && limit->suppressed) {
		buffer_printf(&text, " (%u similar messages were left out)", limit->suppressed);
		limit->suppressed = 0;
	}
	journal->env->ops->log(journal->env, level, text.data);
	if (level <= LOG_INFO)
		journal->listener(journal->context, level, text.data);
	buffer_free(&text);
}

void journal_log(struct journal *journal, int level, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	journal_vlog(journal, NULL, level, format, args);
	va_end(args);
}

void journal_limited(struct journal *journal, struct log_limit *limit, int level,
		     const char *format, ...)
{
	va_list args;

	va_start(args, format);
	journal_vlog(journal, limit, level, format, args);
	va_end(args);
}

void journal_flush(struct journal *journal)
{
	if (journal->left_out)
		journal_log(journal, LOG_WARNING, "%u more events were not logged",
			    journal->left_out);
	journal->left_out = 0;
}

void journal_event(struct journal *journal, int level, const char *format, ...)
{
	usec_t now = env_now(journal->env);
	va_list args;

	journal->events++;
	if (now - journal->period_began >= EVENT_PERIOD) {
		journal_flush(journal);
		journal->period_began = now;
		journal->events_in_period = 0;
	}
	if (++journal->events_in_period > EVENTS_PER_PERIOD) {
		journal->left_out++;
		return;
	}
	va_start(args, format);
	journal_vlog(journal, NULL, level, format, args);
	va_end(args);
}

uint64_t journal_event_count(const struct journal *journal)
{
	return journal->events;
}
