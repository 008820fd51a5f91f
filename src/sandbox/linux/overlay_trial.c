/*
 * The command's variables depend on which overlays it gets, and are needed before the sandbox
 * exists. Only a mount in a user namespace can tell, so a child tries each. What it finds is kept,
 * a line for each directory, below a line that identifies the circumstances.
 */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "ipc/child.h"
#include "plan/overlays.h"
#include "sandbox/linux/init.h"
#include "sandbox/linux/overlay.h"
#include "sandbox/sandbox.h"

enum finding { FOUND_WORKING, FOUND_STORE, FOUND_KERNEL, FOUND_DIRECTORY, FOUND_NOTHING };

static const char *const refusals[] = {
	[FOUND_STORE] = "the file system of projbox's caches cannot hold a layer",
	[FOUND_KERNEL] = "this kernel refuses overlays, or a layer where projbox's caches are",
	[FOUND_DIRECTORY] = "a mount lies below, or the file system allows no overlay",
	[FOUND_NOTHING] = "an overlay could not be tried",
};

static void describe_circumstances(struct buf *line)
{
	AUTO_BUF struct buf text = { 0 };
	struct stat users = { 0 };

	stat("/proc/self/ns/user", &users);
	buf_addf(&text, "%ju %d ", (uintmax_t)users.st_ino, prctl(PR_GET_SECCOMP));
	file_read(&text, "/proc/sys/kernel/random/boot_id", KIB, IGNORE_ERROR);
	file_read(&text, "/proc/self/mountinfo", 16 * MIB, IGNORE_ERROR);
	AUTO_FREE char *digest = text_digest(buf_str(&text));
	buf_addf(line, "format 1 %s\n", digest);
}

static enum finding look_up(const struct buf *findings, const struct path_rule *rule)
{
	AUTO_FREE char *digest = text_digest(rule->path);
	const char *line = strstr(buf_str(findings), digest);
	int found = line ? line[strlen(digest)] - 'A' : -1;

	return found >= 0 && found < FOUND_NOTHING ? (enum finding)found : FOUND_NOTHING;
}

static bool can_mount(const char *dir, int real)
{
	AUTO_CLOSE int mount = real < 0 ? -1 : overlay_create(dir, -1, real, IGNORE_ERROR);

	overlay_tidy(dir, NULL);
	return mount >= 0;
}

/* Without extended attributes the mount succeeds, but no directory can replace the host's. */
static enum finding try_empty(const char *dir)
{
	AUTO_FREE char *path = path_join(dir, "empty");
	AUTO_CLOSE int empty = dir_open_made_exact(path, IGNORE_ERROR);

	if (empty < 0 || fsetxattr(empty, "user.projbox", "", 0, 0) < 0)
		return FOUND_STORE;
	return can_mount(dir, empty) ? FOUND_WORKING : FOUND_KERNEL;
}

struct trial {
	const struct plan *plan;
	struct buf *findings;
	const char *path; /* of the findings */
};

static void try_in_child(struct link *parent, void *context)
{
	const struct trial *trial = context;
	const struct plan *plan = trial->plan;
	AUTO_FREE char *dir = path_parent(trial->path);
	uid_t uid = geteuid();
	gid_t gid = getegid();

	(void)parent;
	if (unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0 || init_map_user(uid, gid) < 0)
		return;
	enum finding any = try_empty(dir);
	for (const struct path_rule *rule = plan->rules; rule < plan->rules + plan->rule_count;
	     rule++) {
		if (overlays_owner(plan, rule) != rule ||
		    look_up(trial->findings, rule) != FOUND_NOTHING)
			continue;
		AUTO_CLOSE int real = os_open_exact(rule->path, OS_READ_DIR);
		bool refused = any == FOUND_WORKING && (real >= 0 || errno != ENOENT) &&
			       !can_mount(dir, real);
		AUTO_FREE char *digest = text_digest(rule->path);

		buf_addf(trial->findings, "%s%c\n", digest,
			 'A' + (refused ? FOUND_DIRECTORY : any));
	}
	unlink(trial->path);
	file_replace_exact(trial->path, trial->findings, 0600, IGNORE_ERROR);
}

static void load(struct buf *findings, const char *path, const struct buf *circumstances)
{
	buf_resize(findings, 0);
	if (file_read_exact(findings, path, MIB, IGNORE_ERROR) == 0 &&
	    text_after(buf_str(findings), buf_str(circumstances)))
		return;
	buf_resize(findings, 0);
	buf_adds(findings, buf_str(circumstances));
}

static bool knows_all(const struct plan *plan, const struct buf *findings)
{
	for (size_t i = 0; i < plan->rule_count; i++)
		if (overlays_owner(plan, &plan->rules[i]) == &plan->rules[i] &&
		    look_up(findings, &plan->rules[i]) == FOUND_NOTHING)
			return false;
	return true;
}

static void try_unknown(struct trial *trial)
{
	const struct child_options options = { "projbox-overlay", .main = try_in_child,
					       .context = trial };
	AUTO_FREE char *dir = path_parent(trial->path);
	AUTO_CLOSE int lock = dir_open_made_exact(dir, IGNORE_ERROR);
	struct child child;

	if (lock >= 0 && flock(lock, LOCK_EX) == 0 &&
	    child_start(&child, &options, IGNORE_ERROR) == 0)
		child_end(&child, false);
}

void sandbox_try_overlays(struct plan *plan, bool afresh)
{
	AUTO_FREE char *layers = path_parent(plan->layers_dir);
	AUTO_FREE char *path = path_join(layers, OVERLAY_FINDINGS);
	AUTO_BUF struct buf circumstances = { 0 }, findings = { 0 };

	if (afresh)
		unlink(path);
	describe_circumstances(&circumstances);
	load(&findings, path, &circumstances);
	bool is_news = !knows_all(plan, &findings);
	if (is_news) {
		try_unknown(&(struct trial){ plan, &findings, path });
		load(&findings, path, &circumstances);
	}
	for (struct path_rule *rule = plan->rules; rule < plan->rules + plan->rule_count; rule++) {
		enum finding found = overlays_owner(plan, rule) == rule ? look_up(&findings, rule)
									: FOUND_WORKING;

		if (found == FOUND_WORKING)
			continue;
		overlays_refuse(plan, rule, refusals[found]);
		if (is_news)
			strv_add_new(&plan->warnings,
				     "some tools cannot use your caches here, and get empty ones; "
				     "for the reason, run: projbox doctor");
	}
}
