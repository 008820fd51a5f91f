#pragma once
/*
 * JGit, `sed -i` and some editors save a config file over its link. The agent could write the new
 * file, so it is checked as a new repository's is before it goes behind the link.
 */

#include "checkout/guard/config_links.h"

/* Returns whether it must be called again soon, even if nothing changes. */
bool replaced_config_check(struct linked_dir *dir, struct scan_access *scan);

/* For when the sandbox is stopped or gone. */
void replaced_config_settle(struct config_links *links, struct scan_access *scan);
