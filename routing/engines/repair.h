/*
 * Planning from the installed tables, whoever made them and whatever has happened since.
 *
 * The rules that the installed routes keep to are worked out first, so that what is mended is safe
 * beside what stays. This follows no published method.
 */
#pragma once

#include "routing/engines/draft.h"

/*
 * Keeps each entry that works and is safe, routes the rest, and gives new trunks their share. False
 * if too little is worth keeping; then the tables are untouched.
 */
bool repair_routes(struct draft *draft);
