#pragma once

/* Making a git directory that the agent could write safe for git outside. Nothing is destroyed. */

#include "policy/plan.h"
#include "run/report.h"

struct disarmer {
	const struct project *project;
	const struct plan *plan;
	struct report *report;
	int64_t since_ns; /* files changed before this are the user's */
	json_t *innocent; /* "file\nkey=value" for what the user's own nested repositories hold */
	size_t saved;	  /* files moved aside so far */
};

void disarm_init(struct disarmer *disarmer, const struct project *project, const struct plan *plan,
		 struct report *report);

/* Whether path exists, and it or its inode has changed since the launch. */
bool disarm_is_recent(const struct disarmer *disarmer, const char *path);

/* Moves a file into the state directory. Returns the words that tell the user so, to be freed. */
char *disarm_move_aside(struct disarmer *disarmer, const char *path);

/* Whether a config file exists and could make git run something, or cannot be read for sure. */
bool disarm_config_is_armed(struct disarmer *disarmer, const char *path);

/* Moves aside hooks and command-running keys: recent ones, or with `all`, whatever their age. */
void disarm_git_dir(struct disarmer *disarmer, const char *dir, bool all);
