#pragma once
/* What the parts of the git guard share, and how they look at places that the agent controls. */

#include <stdatomic.h>
#include <uv.h>

#include "base/json.h"
#include "checkout/orders.h"
#include "plan/plan.h"

#define FINDINGS_MAX_BYTES ((size_t)2 << 20)

/* In memory that the writer and its watching process share, at the same address. */
struct tally {
	atomic_size_t quarantined, stored_bytes, finding_bytes, logged_count;
	atomic_bool ended_run;
	atomic_bool finished; /* the supervisor has logged the last check */
	atomic_uint planted;
	_Atomic int64_t config_armed_ms; /* when a real config file was last found armed, or 0 */
	atomic_size_t fact_count;
	char facts[1024][32]; /* digests, for outside_worktrees_has_held() */
	_Atomic(struct finding *) first_finding;
	_Alignas(max_align_t) char findings[2 * FINDINGS_MAX_BYTES];
};

struct guard {
	struct checkout checkout;
	const struct plan *plan;
	const char *trees_dir, *aside_dir; /* in projbox's state */
	const char *git_prefix;		   /* what %(prefix) stands for in git's config, or NULL */
	bool quiet;
	struct strv roots; /* where each of the plan's checkouts is now */
	int *root_fds;	   /* these find them again if the user moves them */
	struct tally *tally;
	struct dirnode *tree;
	struct baseline *baseline;
	size_t sent_count;    /* of the findings, by this process */
	int stop;	      /* in the watching process: its socket to the writer */
	atomic_bool stopping; /* the guard's threads are to return */
	atomic_uint changes;  /* counts the sweeps that saw a directory change */
	/* From this time on, gitlinks.c may have missed a repository. */
	_Atomic int64_t gitlinks_late_from_ms;
};

/* Opens the plan's checkouts, and starts with an empty tally, tree and baseline. */
int guard_open(struct guard *guard, struct error *err);

/* Waits that long, or until `events` (which may be -1) is readable. False if the watch is over. */
bool guard_wait(const struct guard *guard, int events, int64_t wait_ms);

/* Sets where each checkout is now, and says if that is news. No other thread may be running. */
bool roots_follow(struct guard *guard);

/* From a path as it was at launch to where that is now, and back. The caller frees the result. */
char *roots_now(const struct guard *guard, const char *at_launch);
char *roots_at_launch(const struct guard *guard, const char *now);

/* Whether the agent can write what is now at a resolved path. */
bool guard_agent_writes(const struct guard *guard, const char *path);

/* For messages: the path from the top of the worktree, if it lies below that. */
const char *guard_name(const struct guard *guard, const char *path);

/* Kills the sandbox, and has projbox exit with its own status. */
void guard_end_run(const struct guard *guard);

/*
 * One look at the tree, by one thread. The agent owns the directories that it can write, and can
 * take our permissions off them. A scan gives them back for as long as it lasts.
 */
struct scan_access {
	struct guard *guard;
	bool final; /* the sandbox is stopped or gone, so a failure is no race, and is reported */
	bool learning;	  /* what it finds goes into the baseline, and passes */
	char *planted_in; /* the directory of the last file that it quarantined, or NULL */
	/* For a sweep: as keys, the unfinished hooks that it leaves, and that the last left. */
	json_t *unfinished, *unfinished_before;
	struct opened *opened;
	size_t opened_count;
};

#define AUTO_SCAN_ACCESS AUTO(scan_access_end)

/* Opens a directory, through no link, so that it can be listed and searched. Sets errno. */
int scan_access_open_dir(struct scan_access *scan, const char *path);

/* The same, for changing it. The permissions on the way there stay, for the restore command. */
int scan_access_open_dir_to_change(struct scan_access *scan, const char *path);

/* path_resolve(), but NULL if any part of the way cannot be examined. */
char *scan_access_resolve(struct scan_access *scan, const char *path, struct strv *links);

/* False only if the name is known not to exist. */
bool scan_access_may_exist(struct scan_access *scan, const char *path);

/* dir_list() of a resolved path. */
int scan_access_list(struct scan_access *scan, struct strv *paths, const char *dir);

void scan_access_end(struct scan_access *scan);
