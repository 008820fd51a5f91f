/* Gives a running sandbox one more of the host's paths. Its own tree no longer leads to them. */

#include <errno.h>
#include <fcntl.h>
#include <sched.h>

#include "base/os.h"
#include "ipc/child.h"
#include "plan/path_rules.h"
#include "sandbox/linux/landlock.h"
#include "sandbox/linux/mount_api.h"
#include "sandbox/linux/state.h"

struct grant {
	const char *path;
	bool is_writable;
};

/* Only a process with namespaces of its own may copy a mount. */
static void send_mount(struct link *parent, void *context)
{
	const struct grant *grant = context;
	bool has_own = unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0;
	AUTO_CLOSE int source = has_own ? os_open_exact(grant->path, O_PATH | O_NOFOLLOW) : -1;
	AUTO_CLOSE int mount =
		source < 0 ? -1
			   : mount_api_clone(source, "",
					     grant->is_writable ? TREE_WRITABLE : TREE_READ_ONLY);
	struct error err;

	if (mount < 0)
		error_errno(&err, "%s cannot be opened", grant->path);
	job_send_fd(parent, mount, &err);
}

static bool may_become_writable(const struct plan *plan, const char *path)
{
	const struct path_rule *rule = path_rules_governing(plan, path);

	while (rule && !landlock_opens(rule))
		rule = path_rules_enclosing(plan, rule);
	return rule || landlock_version() < LANDLOCK_WITH_FILES;
}

int sandbox_grant(struct sandbox *sandbox, const char *path, bool is_writable, struct error *err)
{
	const struct child_options options = { "projbox-grant", .main = send_mount,
					       .context = &(struct grant){ path, is_writable } };
	struct child child;

	if (is_writable && !may_become_writable(sandbox->plan, path))
		return error_set(err, "outside a hidden home, the kernel fixes at launch what can "
				      "be written");
	if (child_start(&child, &options, err) < 0)
		return -1;
	AUTO_CLOSE int mount = job_await(&child.link, "it", &(struct job_answer){ 0 }, -1, err);
	child_end(&child, false);
	if (mount < 0)
		return -1;
	if (sandbox_order(sandbox, MESSAGE(JOB_ORDER_WITH_FD, .numbers = { INIT_SHOW }, TEXTS(path),
					   .fds = { mount })) < 0)
		return error_errno(err, "%s cannot be mounted", path);
	return 0;
}
