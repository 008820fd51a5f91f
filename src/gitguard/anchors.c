/* Where the checkouts are. The plan has their paths at launch, and the user can move them. */

#include <fcntl.h>

#include "base/os.h"
#include "base/path.h"
#include "gitguard/context.h"
#include "plan/path_rules.h"

int anchors_open(struct guard *guard, struct error *err)
{
	STRV_EACH(path, &guard->plan->checkouts) {
		int fd = os_open_exact(path, O_RDONLY | O_DIRECTORY);

		if (fd < 0)
			return dir_refuse_unsearchable(path, err);
		*ARRAY_PUSH(guard->anchors, guard->anchor_count) =
			(struct anchor){ path, xstrdup(path), fd };
	}
	return 0;
}

const struct anchor *anchors_moved(const struct guard *guard)
{
	for (size_t i = 0; i < guard->anchor_count; i++) {
		AUTO_FREE char *now = os_path_of(guard->anchors[i].fd);

		if (!now || !path_same(now, guard->anchors[i].at_launch))
			return &guard->anchors[i];
	}
	return NULL;
}

/* For one that was removed, whatever has taken its place is examined. */
bool anchors_follow(struct guard *guard)
{
	bool moved = false;

	for (size_t i = 0; i < guard->anchor_count; i++) {
		char *now = os_path_of(guard->anchors[i].fd);

		if (!now)
			continue;
		moved |= !path_same(now, guard->anchors[i].now);
		mem_replace(&guard->anchors[i].now, now);
	}
	return moved;
}

/* The deepest checkout that holds the path decides. */
static char *translate(const struct guard *guard, const char *path, bool to_now)
{
	const char *rest = NULL, *top = NULL;

	for (size_t i = 0; i < guard->anchor_count; i++) {
		const struct anchor *anchor = &guard->anchors[i];
		const char *below = path_below(path, to_now ? anchor->at_launch : anchor->now);

		if (below && (!rest || below > rest)) {
			rest = below;
			top = to_now ? anchor->now : anchor->at_launch;
		}
	}
	return rest ? path_join(top, rest) : xstrdup(path);
}

char *anchors_now(const struct guard *guard, const char *at_launch)
{
	return translate(guard, at_launch, true);
}

char *anchors_at_launch(const struct guard *guard, const char *now)
{
	return translate(guard, now, false);
}

bool guard_agent_writes(const struct guard *guard, const char *path)
{
	AUTO_FREE char *at_launch = anchors_at_launch(guard, path);

	return path_rules_is_writable(guard->plan, at_launch);
}

const char *guard_name(const struct guard *guard, const char *path)
{
	const char *name = path_below(path, guard->anchors[0].now);

	return name && *name ? name : path;
}

void guard_end_run(const struct guard *guard)
{
	guard->tally->ended_run = true;
	sandbox_kill(guard->sandbox, false);
}
