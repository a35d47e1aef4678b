#include "sm/state/documents.h"

#include "sm/state/additions.h"
#include "sm/state/chronicle.h"
#include "sm/state/disabled.h"
#include "sm/state/doubts.h"
#include "sm/state/drains.h"
#include "sm/state/error_log.h"
#include "sm/state/holds.h"
#include "sm/state/isolation.h"
#include "sm/state/job_book.h"
#include "sm/state/leases.h"
#include "sm/state/neighbours.h"
#include "sm/state/roster.h"
#include "sm/state/secrets.h"

const struct state_document *const state_documents[] = {
	&leases_document,     /* lids */
	&secrets_document,    /* keys */
	&additions_document,  /* partitions */
	&isolation_document,  /* isolation */
	&drains_document,     /* drains */
	&doubts_document,     /* doubts */
	&own_secret_document, /* secret */
	&neighbours_document, /* neighbours */
	&disabled_document,   /* disabled */
	&jobs_document,	      /* jobs */
	&roster_document,     /* roster */
	&errors_document,     /* errors */
	&holds_document,      /* holds */
	&events_document,     /* events */
	NULL,
};

const struct state_document *state_document_named(const char *name)
{
	const struct state_document *const *each = state_documents;

	while (*each && strcmp((*each)->name, name) != 0)
		each++;
	return *each;
}
