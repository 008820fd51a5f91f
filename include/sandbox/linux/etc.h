#pragma once

/* The files of /etc that would not work inside as they are, and are covered with edited copies. */

#include "base/strv.h"
#include "sandbox/linux/mount_api.h"

struct etc {
	const struct tree *tree; /* which is this process's root */
	bool has_resolver;	 /* names are to go to the worker's stub resolver */
	struct strv ssh_files;
};

/* Covers them. A file that cannot be covered stays as it is, which opens nothing. */
void etc_cover(struct etc *etc);

/* Covers again those that have been replaced from outside, as resolv.conf is on a new network. */
void etc_refresh(struct etc *etc);
