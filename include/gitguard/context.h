#pragma once
/* What the parts of the git guard share, and how they look at places that the agent controls. */

#include <stdatomic.h>

#include "sandbox/sandbox.h"

/* One of the plan's checkouts. The descriptor finds it again if the user moves it. */
struct anchor {
	const char *at_launch;
	char *now;
	int fd;
};

/* In memory that the supervisor and the guard's process share. */
struct tally {
	atomic_size_t quarantined, stored_bytes, finding_bytes, logged_bytes;
	atomic_bool ended_run;
	atomic_size_t fact_count;
	char facts[1024][32]; /* digests, for elsewhere_has_held() */
};

struct guard {
	const struct project *project;
	const struct plan *plan;
	struct sandbox *sandbox;
	struct anchor *anchors;
	size_t anchor_count;
	struct tally *tally;
	int findings;
	atomic_bool stopping; /* the guard's threads are to return */
	atomic_uint changes;  /* counts the sweeps that saw a directory change */
};

int anchors_open(struct guard *guard, struct error *err);

/* The first checkout that is no longer at its path, or NULL. */
const struct anchor *anchors_moved(const struct guard *guard);

/* Sets where each checkout is now, and says if that is news. No other thread may be running. */
bool anchors_follow(struct guard *guard);

/* From a path as it was at launch to where that is now, and back. The caller frees the result. */
char *anchors_now(const struct guard *guard, const char *at_launch);
char *anchors_at_launch(const struct guard *guard, const char *now);

/* Whether the agent can write what is now at a resolved path. */
bool guard_agent_writes(const struct guard *guard, const char *path);

/* For messages: the path from the top of the worktree, if it lies below that. */
const char *guard_name(const struct guard *guard, const char *path);

/* Kills the sandbox, and has projbox exit with its own status. */
void guard_end_run(const struct guard *guard);

/*
 * One look at the tree, by one thread. The agent owns the directories that it can write, and can
 * take our permissions off them. A pass gives them back for as long as it lasts.
 */
struct pass {
	struct guard *guard;
	bool final; /* the sandbox is stopped or gone, so a failure is no race, and is reported */
	bool has_renamed;
	struct opened *opened;
	size_t opened_count;
};

#define AUTO_PASS AUTO(pass_end)

/* Opens a directory, through no link, so that it can be listed and searched. Sets errno. */
int pass_open_dir(struct pass *pass, const char *path);

/* The same, for changing it. The permissions on the way there stay, for the restore command. */
int pass_open_dir_to_change(struct pass *pass, const char *path);

/* path_resolve(), but NULL if any part of the way cannot be examined. */
char *pass_resolve(struct pass *pass, const char *path, struct strv *links);

/* False only if the name is known not to exist. */
bool pass_may_exist(struct pass *pass, const char *path);

/* dir_list() of a resolved path. */
int pass_list(struct pass *pass, struct strv *paths, const char *dir);

void pass_end(struct pass *pass);
