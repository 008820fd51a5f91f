#pragma once

/* The saved content of changed files, from the store or from the saved git objects. */

#include "undo/changes.h"

typedef bool originals_filter(const struct file_change *change);

/* Gets ready the content of the changes that pass, and fails unless all of it is whole. */
int originals_gather(struct changes *changes, originals_filter *wanted, struct error *err);

/* Opens one that was gathered. The caller closes content->fd. */
int originals_open(const struct changes *changes, const struct file_change *change,
		   struct content *content, struct error *err);
