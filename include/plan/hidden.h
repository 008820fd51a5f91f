#pragma once

/* Applies the denylist of paths that the sandbox must not read. */

#include "plan/path_rules.h"

/* Hides the presets' paths, each agent's real state, and the secrets that git's config names. */
void hidden_add(struct plan *plan, const struct project *project, const struct policy *policy);

/*
 * In a checkout of dotfiles, git fails on a tracked file that is hidden. One whose content is what
 * the index records is no secret from the checkout, and becomes read-only. Others get a warning,
 * as does a hidden client key that git would load for every server.
 */
int hidden_show_tracked(struct plan *plan, const struct project *project, struct error *err);

/* Warns that a file stays hidden, says what follows from that, and gives the cure. */
void hidden_warn(struct plan *plan, const char *path, const char *consequence);
