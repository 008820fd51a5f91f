#pragma once

/*
 * Git's lock-file protocol. FILE.lock is created exclusively, receives the new content, and is
 * renamed over FILE. No symbolic link is followed, and nothing here waits for another holder.
 */

#include "base/file.h"
#include "ipc/child.h"

/* A zeroed lock is not held. */
struct gitlock {
	char *path, *lock_path;
	int dir, fd;
	struct child cleaner;
};

#define AUTO_GITLOCK AUTO(gitlock_release)

/* When another process holds the lock, err's code is EEXIST. */
int gitlock_take(struct gitlock *lock, const char *path, struct error *err);

/* For when the agent holds the lock: the new content goes to a file with a random name instead. */
int gitlock_bypass(struct gitlock *lock, const char *path, struct error *err);

/* Starts a process that removes the lock if this one is killed while it holds it. */
void gitlock_clean_up_if_killed(struct gitlock *lock);

/* Replaces the file and keeps its mode. After a failure the old file is whole. */
int gitlock_commit(struct gitlock *lock, const struct buf *content, bool durable,
		   struct error *err);

/* The two halves of a commit, for a caller that moves the old file away between them. */
int gitlock_write(struct gitlock *lock, const struct buf *content, bool durable, struct error *err);
int gitlock_install(struct gitlock *lock, struct error *err);
void gitlock_release(struct gitlock *lock);
