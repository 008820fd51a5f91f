#pragma once

/*
 * An overlay has three layers: the host's directory; above it a tmpfs of whiteouts, which hide a
 * name whatever the host does with it later; and on top the worktree's own, which takes the
 * writes. docs/state.md describes how that one is stored.
 */

#include <uv.h>

#include "sandbox/linux/mount_api.h"

#define OVERLAY_UPPER "upper"
#define OVERLAY_WORK "work"
#define OVERLAY_XATTR(name) "user.overlay." name

/* The mtime of a mount point, link or copy that projbox has put in a layer. */
#define OVERLAY_MADE_UP_S 1000003

/* Where sandbox_try_overlays() works, beside the repositories' layers, and what it has found. */
#define OVERLAY_TRIAL "trial"
#define OVERLAY_FINDINGS OVERLAY_TRIAL "/findings"

/* The overlays of a plan while they are being made. */
struct overlay_jobs {
	struct overlay_job *items;
	size_t len, taken;
};

/*
 * Starts making each overlay in a thread of its own, since one takes as long as fifty other mounts.
 * The layers are a set that no live run has, and are this process's until it exits: the kernel does
 * not support two mounts of one layer. Release jobs whatever the result, while the host's tree is
 * still the root.
 */
int overlay_start(struct overlay_jobs *jobs, struct tree *tree, struct error *err);

/* Call it once nothing writes to the layers any more. */
void overlay_mark_end(const struct tree *tree);

/*
 * Returns the detached mount for a rule that has an overlays_owner(), once it is made. Ask in the
 * order of the plan.
 */
int overlay_take(struct overlay_jobs *jobs, const struct path_rule *rule, struct error *err);
void overlay_jobs_release(struct overlay_jobs *jobs);

/* The mount itself, for the layer stored in `dir`. `whiteouts` may be -1. Sets errno too. */
int overlay_create(const char *dir, int whiteouts, int real, struct error *err);

/*
 * After a mount, opens up what the kernel made with mode 0, which would stop `rm -r ~/.cache`, and
 * removes what the run before left. Once it has posted `opened`, which may be NULL, it uses neither
 * its arguments nor any path, so the root may change. If it is cut short, the next launch goes on.
 */
void overlay_tidy(const char *dir, uv_sem_t *opened);

/* Removes from the layer stored in `dir` what would shadow the user's later changes. */
int overlay_refresh(const struct plan *plan, const struct path_rule *rule, const char *dir,
		    int real, struct error *err);

/* Whether a directory of a layer stands in place of the host's, and is not merged with it. */
bool overlay_is_opaque(int dir);
