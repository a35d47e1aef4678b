/* The list of stored documents. To add one, define a state_document in a new file, and list it. */
#pragma once

#include "sm/state/document.h"

/* Every document, and then NULL. */
extern const struct state_document *const state_documents[];

const struct state_document *state_document_named(const char *name); /* or NULL */
