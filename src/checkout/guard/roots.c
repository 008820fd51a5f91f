/* Where the checkouts are. The plan has their paths at launch, and the user can move them. */

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>

#include "base/os.h"
#include "base/path.h"
#include "checkout/guard/repos.h"
#include "checkout/parent.h"
#include "plan/path_rules.h"

int guard_open(struct guard *guard, struct error *err)
{
	guard->tree = xcalloc(1, sizeof(*guard->tree));
	guard->baseline = xcalloc(1, sizeof(*guard->baseline));
	guard->baseline->files = json_object();
	guard->tally = mmap(NULL, sizeof(*guard->tally), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (guard->tally == MAP_FAILED)
		return error_errno(err, "cannot start the git guard");
	guard->root_fds = xcalloc(guard->plan->checkouts.len, sizeof(int));
	STRV_EACH(path, &guard->plan->checkouts) {
		int fd = os_open_exact(path, OS_READ_DIR);

		if (fd < 0)
			return dir_refuse_unsearchable(path, err);
		guard->root_fds[guard->roots.len] = fd;
		strv_add(&guard->roots, path);
	}
	return 0;
}

/* For one that was removed, whatever has taken its place is examined. */
bool roots_follow(struct guard *guard)
{
	bool moved = false;

	for (size_t i = 0; i < guard->roots.len; i++) {
		char *now = os_path_of(guard->root_fds[i]);

		if (!now)
			continue;
		moved |= !path_same(now, guard->roots.items[i]);
		mem_replace(&guard->roots.items[i], now);
	}
	return moved;
}

/* The deepest checkout that holds the path decides. */
static char *translate(const char *path, const struct strv *from, const struct strv *to)
{
	const char *rest = NULL, *top = NULL;

	for (size_t i = 0; i < from->len; i++) {
		const char *below = path_below(path, from->items[i]);

		if (below && (!rest || below > rest)) {
			rest = below;
			top = to->items[i];
		}
	}
	return rest ? path_join(top, rest) : xstrdup(path);
}

char *roots_now(const struct guard *guard, const char *at_launch)
{
	return translate(at_launch, &guard->plan->checkouts, &guard->roots);
}

char *roots_at_launch(const struct guard *guard, const char *now)
{
	return translate(now, &guard->roots, &guard->plan->checkouts);
}

bool guard_agent_writes(const struct guard *guard, const char *path)
{
	AUTO_FREE char *at_launch = roots_at_launch(guard, path);

	return path_rules_is_writable(guard->plan, at_launch);
}

const char *guard_name(const struct guard *guard, const char *path)
{
	const char *name = path_below(path, guard->roots.items[0]);

	return name && *name ? name : path;
}

void guard_end_run(const struct guard *guard)
{
	guard->tally->ended_run = true;
	parent_ask(MESSAGE(ASK_END_RUN), 0);
}

bool guard_wait(const struct guard *guard, int events, int64_t wait_ms)
{
	struct pollfd inputs[] = { { .fd = guard->stop, .events = POLLIN },
				   { .fd = events, .events = POLLIN } };

	poll(inputs, ARRAY_LEN(inputs), wait_ms > 0 ? (int)wait_ms : 0);
	return !inputs[0].revents;
}
