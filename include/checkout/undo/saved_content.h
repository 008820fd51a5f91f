#pragma once

/* The saved content of changed files, from the store or from the saved git objects. */

#include "checkout/undo/changes.h"

typedef bool saved_content_filter(const struct file_change *change);

/* Extracts and verifies the content of the wanted changes. Fails if any is damaged. */
int saved_content_gather(struct changes *changes, saved_content_filter *wanted, struct error *err);

/* Opens a gathered change's content. The caller closes content->fd. */
int saved_content_open(const struct changes *changes, const struct file_change *change,
		       struct content *content, struct error *err);
