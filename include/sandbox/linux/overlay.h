#pragma once

/*
 * An overlay has three layers: the host's directory; above it a tmpfs of whiteouts, which hide a
 * name whatever the host does with it later; and on top the repository's own, which takes the
 * writes. docs/state.md describes how that one is stored.
 */

#include "plan/plan.h"
#include "sandbox/linux/mount_api.h"

#define OVERLAY_UPPER "upper"
#define OVERLAY_WORK "work"
#define OVERLAY_XATTR(name) "user.overlay." name

/* Where sandbox_try_overlays() works, beside the repositories' layers, and what it has found. */
#define OVERLAY_TRIAL "trial"
#define OVERLAY_FINDINGS OVERLAY_TRIAL "/findings"

/*
 * Returns a set of layers that no live run has, which the caller frees. It is this process's until
 * that exits, since the kernel does not support two mounts of one layer.
 */
char *overlay_take_slot(const struct plan *plan, struct error *err);

/* Returns a detached mount for a rule with ACCESS_COPY. */
int overlay_open(const struct tree *tree, const struct plan *plan, const struct path_rule *rule,
		 const char *slot, struct error *err);

/* The mount itself, for the layer stored in `dir`. `whiteouts` may be -1. Sets errno too. */
int overlay_create(const char *dir, int whiteouts, int real, struct error *err);

/* Removes from the layer stored in `dir` what would shadow the user's later changes. */
int overlay_refresh(const struct plan *plan, const struct path_rule *rule, const char *dir,
		    int real, struct error *err);

/* Whether a directory of a layer stands in place of the host's, and is not merged with it. */
bool overlay_is_opaque(int dir);
