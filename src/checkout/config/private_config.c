#include "checkout/config/private_config.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <uv.h>

#include "base/path.h"
#include "base/url.h"
#include "checkout/config/carry_back.h"
#include "checkout/config/config_advice.h"
#include "checkout/config/gone_branches.h"
#include "checkout/parent.h"
#include "plan/macos.h"
#include "repo/gitdir.h"
#include "repo/gitedit.h"
#include "repo/gitlock.h"
#include "verdict/redact.h"

/* A copy that has gained more than this is not merged, which keeps a refresh short. */
#define MAX_VALUES_ADDED 20000
#define MAX_BYTES_ADDED MIB

/* What one run may store in a real file. The last limit leaves the next launch able to read it. */
#define MAX_VALUES_STORED 10000
#define MAX_BYTES_STORED (512 * KIB)
#define MAX_BYTES_GROWN_TO (3 * MIB)

/* After a refresh, the loop has this many times as long for its other work. */
#define REFRESH_PAUSE_FACTOR 10
/* The configs of submodules and worktrees take turns to be compared with their copies. */
#define REFRESHED_AT_ONCE 8

#define MODE_AFTER_INIT (0777 ^ S_IXUSR)
#define HOOKS_PATH_KEY "core.hookspath"

#define LOCK_WAIT_MS 5000
#define LOCK_RETRY_MS 5

static int read_real(struct buf *text, const char *path, size_t max, struct error *err)
{
	AUTO_FREE char *file = gitdir_config_path(path);

	return file_read_exact(text, file, max, err);
}

/*
 * `git init` tries whether modes work by reading the link's and setting the file's. It concludes
 * that they do not, and leaves the file open to all.
 */
static void mend_after_init(const struct private_config *copy)
{
	AUTO_GITCONFIG struct gitconfig config = { 0 }, changes = { 0 };
	AUTO_BUF struct buf text = { 0 }, mended = { 0 };
	AUTO_GITLOCK struct gitlock lock = { 0 };
	struct stat st;

	if (stat(copy->path, &st) < 0 || (st.st_mode & 0777) != MODE_AFTER_INIT)
		return;
	AUTO_FREE char *file = gitdir_config_path(copy->path);
	if (gitlock_take(&lock, file, IGNORE_ERROR) < 0 ||
	    file_read_exact(&text, file, GITCONFIG_MAX_BYTES, IGNORE_ERROR) < 0 ||
	    gitconfig_parse(&config, &text, IGNORE_ERROR) < 0 ||
	    gitconfig_is_true(gitconfig_get(&config, "core.filemode")))
		return;
	gitconfig_add(&changes, "core.filemode", "true");
	if (gitedit_set(&mended, &text, &changes, IGNORE_ERROR) == 0 &&
	    gitlock_write(&lock, &mended, true, IGNORE_ERROR) == 0 &&
	    fchmod(lock.fd, copy->mode) == 0)
		gitlock_install(&lock, IGNORE_ERROR);
}

void gitcopies_add_visible(struct buf *out, const struct buf *real, bool redacts)
{
	if (redacts && (strchr(buf_str(real), '@') || strcasestr(buf_str(real), "header")) &&
	    redact_text(out, "gitconfig", real, &(struct redact_options){ 0 }, NULL,
			IGNORE_ERROR) == 0)
		return;
	AUTO_FREE char *redacted = redacts ? url_redact(buf_str(real)) : NULL;

	if (redacted)
		buf_adds(out, redacted);
	else
		buf_add(out, real->data, real->len);
}

bool gitcopies_has_login(const char *git_dir)
{
	AUTO_FREE char *path = path_join(git_dir, "config");
	AUTO_BUF struct buf text = { 0 };

	read_real(&text, path, GITCONFIG_MAX_BYTES, IGNORE_ERROR);
	AUTO_FREE char *redacted = url_redact(buf_str(&text));
	return strcmp(redacted, buf_str(&text)) != 0 || strcasestr(redacted, "extraheader");
}

/* Parses the copy's base, and finds how the agent's text differs from that. */
static int find_changes(struct gitconfig *changes, struct gitconfig *base,
			const struct private_config *copy, const struct buf *agents,
			struct error *err)
{
	AUTO_GITCONFIG struct gitconfig inside = { 0 };

	if (agents->len > copy->base.len + MAX_BYTES_ADDED)
		return error_set(err, "the private copy grew by over %zu KiB",
				 MAX_BYTES_ADDED / KIB);
	if (gitconfig_parse(base, &copy->base, err) < 0)
		return error_at(err, copy->path);
	int result = gitconfig_parse(&inside, agents, err);
	if (inside.len > base->len + MAX_VALUES_ADDED)
		result = error_set(err, "it has over %zu values", base->len + MAX_VALUES_ADDED);
	if (result < 0)
		return error_at(err, "the private copy");
	config_merge_changes(changes, base, &inside);
	return 0;
}

/* Answers the shim, which waits for `agents` to appear. An unreadable copy adds nothing. */
static int publish(const struct private_config *copy, const struct buf *agents, struct error *err)
{
	AUTO_FREE char *seen = xasprintf("%s" MACOS_SEEN, copy->additions);
	AUTO_GITCONFIG struct gitconfig base = { 0 }, changes = { 0 };
	AUTO_BUF struct buf text = { 0 };

	if (!buf_equal(agents, &copy->base) &&
	    find_changes(&changes, &base, copy, agents, IGNORE_ERROR) == 0)
		gitconfig_format(&text, &changes);
	if (file_replace_exact(copy->additions, &text, 0600, err) < 0)
		return -1;
	return file_replace_exact(seen, agents, 0600, err);
}

/*
 * A kept core.hooksPath goes into the copy and not its base, so it counts as the agent's change:
 * the user's own value replaces it, and it is never carried back.
 */
static int create(struct private_config *copy, const char *hooks_path, struct error *err)
{
	AUTO_BUF struct buf real = { 0 }, text = { 0 };
	AUTO_GITCONFIG struct gitconfig added = { 0 };
	struct stat st;

	if (stat(copy->path, &st) == 0)
		copy->stamp = file_stamp_of(&st);
	copy->mode =
		copy->stamp && (st.st_mode & 0777) != MODE_AFTER_INIT ? st.st_mode & 0777 : 0644;
	if (read_real(&real, copy->path, GITCONFIG_MAX_BYTES, err) < 0 && !file_was_missing(err))
		return -1;
	copy->bytes_at_launch = real.len;
	gitcopies_add_visible(&copy->base, &real, copy->redact);
	if (hooks_path)
		gitconfig_add(&added, HOOKS_PATH_KEY, hooks_path);
	if (gitedit_set(&text, &copy->base, &added, err) < 0)
		return error_at(err, copy->path);
	AUTO_CLOSE int fd = open(copy->copy, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0 || fd_write_all(fd, text.data, text.len) < 0)
		return error_errno(err, "cannot write %s", copy->copy);
	return copy->additions ? publish(copy, &text, err) : 0;
}

int gitcopies_create(struct gitcopies *copies, const struct checkout *checkout,
		     const struct plan *plan, struct order *order, struct error *err)
{
	AUTO_FREE char *usual = path_join(checkout->common_dir, "config");
	AUTO_FREE char *real = path_real(usual);
	AUTO_FREE char *main_config = gitdir_config_name(real);
	bool redact = order_number(order);

	copies->hooks_path = order_optional(order);
	for (size_t i = 0; i < plan->rule_count; i++) {
		const struct path_rule *rule = &plan->rules[i];

		if (rule->kind != PATH_CONFIG)
			continue;
		struct private_config *copy = ARRAY_PUSH(copies->items, copies->len);
		*copy = (struct private_config){ .path = xstrdup(rule->path),
						 .copy = rule->copy,
						 .protected = json_object(),
						 .is_main = path_same(rule->path, main_config),
						 .redact = redact };
		if (plan->platform == PLATFORM_MACOS)
			copy->additions = macos_config_additions(plan, copy->copy);
		if (create(copy, copy->is_main ? copies->hooks_path : NULL, err) < 0)
			return -1;
	}
	return 0;
}

/* The three sides of a merge, and what becomes of each of the agent's changes. */
struct merge {
	struct gitconfig changes; /* the agent's, since the copy's base */
	struct buf text;	  /* the real file as the agent may see it */
	struct gitconfig users;	  /* the config in that text */
	json_t *protected;	  /* by the user's edits since the base */
	struct gitconfig real;	  /* the config outside, with its passwords */
	struct gitconfig safe, unsafe, conflicts, gone;
};

static void merge_release(struct merge *merge)
{
	gitconfig_release(&merge->changes);
	buf_release(&merge->text);
	gitconfig_release(&merge->users);
	json_release(&merge->protected);
	gitconfig_release(&merge->real);
	gitconfig_release(&merge->safe);
	gitconfig_release(&merge->unsafe);
	gitconfig_release(&merge->conflicts);
	gitconfig_release(&merge->gone);
}

/* Call it once the merge has its text. */
static int merge_read(struct merge *merge, const struct private_config *copy,
		      const struct buf *agents, struct error *err)
{
	AUTO_GITCONFIG struct gitconfig base = { 0 };

	if (find_changes(&merge->changes, &base, copy, agents, err) < 0)
		return -1;
	if (gitconfig_parse(&merge->users, &merge->text, err) < 0)
		return error_at(err, copy->path);
	merge->protected = json_object();
	config_merge_protected(merge->protected, &base, &merge->users);
	return 0;
}

/*
 * The copy becomes the user's new file with the agent's changes on top. Its record changes only
 * once that has worked, or the user's new keys would look as if the agent had removed them.
 */
static int refresh(struct private_config *copy, struct error *err)
{
	uint64_t stamp = file_stamp(copy->path);
	AUTO(merge_release) struct merge merge = { 0 };
	AUTO_BUF struct buf real = { 0 }, agents = { 0 }, merged = { 0 };
	AUTO_GITLOCK struct gitlock lock = { 0 };

	if (stamp == copy->stamp)
		return 0;
	mend_after_init(copy);
	if (read_real(&real, copy->path, GITCONFIG_MAX_BYTES, err) < 0)
		return -1;
	gitcopies_add_visible(&merge.text, &real, copy->redact);
	/* As after store_now(). git inside does not wait for the lock, so it is not taken idly. */
	if (buf_equal(&merge.text, &copy->base)) {
		copy->stamp = stamp;
		return 0;
	}
	if (gitlock_take(&lock, copy->copy, err) < 0 ||
	    file_read_exact(&agents, copy->copy, GITCONFIG_MAX_BYTES, err) < 0 ||
	    merge_read(&merge, copy, &agents, err) < 0)
		return -1;
	AUTO_GITCONFIG struct gitconfig kept = { 0 };
	config_merge_resolve(&kept, &merge.changes, &merge.users, merge.protected,
			     &merge.conflicts);
	if (gitedit_set(&merged, &merge.text, &kept, err) < 0 ||
	    gitlock_commit(&lock, &merged, false, err) < 0)
		return -1;
	copy->stamp = stamp;
	buf_move(&copy->base, &merge.text);
	json_object_update(copy->protected, merge.protected);
	config_merge_add_missing(&merge.conflicts, &copy->conflicts);
	gitconfig_release(&copy->conflicts);
	config_merge_add_missing(&copy->conflicts, &merge.conflicts);
	return 0;
}

/*
 * Every edit of the user's since the launch counts here, even one that the agent saw and then
 * changed: it may have written the copy from an older text, without the lock.
 */
static int decide(struct merge *merge, struct private_config *copy, const struct buf *agents,
		  const struct buf *real, struct error *err)
{
	merge_release(merge);
	gitcopies_add_visible(&merge->text, real, copy->redact);
	if (merge_read(merge, copy, agents, err) < 0)
		return -1;
	if (gitconfig_parse(&merge->real, real, err) < 0)
		return error_at(err, copy->path);
	json_object_update(merge->protected, copy->protected);
	config_merge_add_missing(&merge->changes, &copy->conflicts);
	/* `git init` takes the link to the copy for a file system without modes. */
	gitconfig_remove(&merge->changes, "core.filemode");
	AUTO_GITCONFIG struct gitconfig resolved = { 0 }, rest = { 0 };
	config_merge_resolve(&resolved, &merge->changes, &merge->users, merge->protected,
			     &merge->conflicts);
	gone_branches_select(&merge->gone, &rest, &resolved, copy->path);
	carry_back_select(&merge->safe, &merge->unsafe, &merge->users, &rest);
	return 0;
}

static int lock_real(struct gitlock *lock, const char *path, int *wait_ms, struct error *err)
{
	for (;; *wait_ms -= LOCK_RETRY_MS) {
		AUTO_FREE char *file = gitdir_config_path(path);

		if (gitlock_take(lock, file, err) == 0)
			return 0;
		if (err->code != EEXIST || *wait_ms <= 0)
			return -1;
		uv_sleep(LOCK_RETRY_MS);
	}
}

/* Makes all the changes or none, since half of a renamed branch is worse than either. */
static int store(struct gitlock *lock, const struct buf *real, struct gitconfig *changes,
		 struct error *err)
{
	AUTO_BUF struct buf text = { 0 };
	size_t values = 0;

	GITCONFIG_EACH(entry, changes)
		values += entry->value != NULL;
	if (values > MAX_VALUES_STORED)
		return error_set(err, "a run may store at most %d values", MAX_VALUES_STORED);
	if (gitedit_set(&text, real, changes, err) < 0)
		return error_at(err, lock->path);
	if (text.len > real->len + MAX_BYTES_STORED)
		return error_set(err, "a run may add at most %zu KiB", MAX_BYTES_STORED / KIB);
	if (text.len > real->len && text.len > MAX_BYTES_GROWN_TO)
		return error_set(err, "a run may not take the file past %zu MiB",
				 MAX_BYTES_GROWN_TO / MIB);
	gitlock_clean_up_if_killed(lock);
	return gitlock_commit(lock, &text, true, err);
}

/*
 * The lock is taken only when there is something to store. If the file changed before we had the
 * lock, the merge is made again. `problem` says why the safe changes were not stored.
 */
static int carry_back(struct merge *merge, struct gitcopies *copies, struct private_config *copy,
		      const struct buf *agents, const struct buf *real, struct error *problem,
		      struct error *err)
{
	AUTO_BUF struct buf locked = { 0 };
	AUTO_GITLOCK struct gitlock lock = { 0 };

	if (buf_equal(agents, &copy->base) && !copy->conflicts.len)
		return 0;
	if (decide(merge, copy, agents, real, err) < 0)
		return -1;
	if (!merge->safe.len || lock_real(&lock, copy->path, &copies->lock_wait_ms, problem) < 0 ||
	    read_real(&locked, copy->path, GITCONFIG_MAX_BYTES, problem) < 0)
		return 0;
	if (!buf_equal(&locked, real) && decide(merge, copy, agents, &locked, err) < 0)
		return -1;
	*problem = (struct error){ 0 };
	if (merge->safe.len)
		store(&lock, &locked, &merge->safe, problem);
	return 0;
}

/*
 * What is stored joins the base, or the next refresh would take it for the user's edit. Whatever
 * cannot be stored now, as when the file is locked, is tried again at the end.
 */
static void store_now(struct gitcopies *copies, struct private_config *copy,
		      const struct buf *agents)
{
	AUTO(merge_release) struct merge merge = { 0 };
	AUTO_BUF struct buf real = { 0 }, base = { 0 };
	struct error err, problem = { 0 };

	if (read_real(&real, copy->path, copy->bytes_at_launch + MAX_BYTES_STORED, &err) == 0 &&
	    carry_back(&merge, copies, copy, agents, &real, &problem, &err) == 0 &&
	    !*problem.text && gitedit_set(&base, &copy->base, &merge.safe, &err) == 0)
		buf_move(&copy->base, &base);
}

static void follow_agent(struct gitcopies *copies, struct private_config *copy)
{
	uint64_t stamp = file_stamp(copy->copy);
	AUTO_BUF struct buf agents = { 0 };

	if (stamp == copy->published ||
	    file_read_exact(&agents, copy->copy, GITCONFIG_MAX_BYTES, IGNORE_ERROR) < 0)
		return;
	store_now(copies, copy, &agents);
	if (publish(copy, &agents, IGNORE_ERROR) == 0)
		copy->published = stamp;
}

void gitcopies_refresh(struct gitcopies *copies, bool all)
{
	size_t count = all ? copies->len : REFRESHED_AT_ONCE;
	uint64_t start = uv_hrtime();

	if (!all && start < copies->next_refresh_ns)
		return;
	for (size_t i = 0; i < copies->len; i++) {
		if (copies->items[i].is_main || (i + copies->turn) % copies->len < count)
			refresh(&copies->items[i], IGNORE_ERROR);
		if (copies->items[i].additions)
			follow_agent(copies, &copies->items[i]);
	}
	copies->turn += count;
	uint64_t end = uv_hrtime();
	copies->next_refresh_ns = end + (end - start) * REFRESH_PAUSE_FACTOR;
}

/* Takes core.hooksPath out of the changes that are dropped, if it can be kept for later runs. */
static void keep_hooks_path(const char *path, const char *before, struct merge *merge)
{
	const char *value = gitconfig_value(&merge->unsafe, HOOKS_PATH_KEY, 0);

	if (gitconfig_count(&merge->unsafe, HOOKS_PATH_KEY) != 1 ||
	    gitconfig_has_key(&merge->real, HOOKS_PATH_KEY))
		value = NULL;
	if (!value && !before)
		return;
	if (!parent_ask(MESSAGE(ASK_KEEP_HOOKS_PATH, TEXTS(value)), false) || !value)
		return;
	if (!before || strcmp(value, before) != 0)
		config_advice_kept_inside(path, HOOKS_PATH_KEY, &merge->unsafe);
	gitconfig_remove(&merge->unsafe, HOOKS_PATH_KEY);
}

static void finish(struct gitcopies *copies, struct private_config *copy)
{
	AUTO(merge_release) struct merge merge = { 0 };
	AUTO_BUF struct buf real = { 0 }, agents = { 0 };
	struct error err, problem = { 0 };
	const char *path = copy->path;

	mend_after_init(copy);
	if (read_real(&real, path, GITCONFIG_MAX_BYTES, &err) < 0) {
		if (!file_was_missing(&err))
			parent_report(path,
				      "%s; look at it before you run git there; any changes to it "
				      "inside were dropped",
				      err.text);
		return;
	}
	if (file_read_exact(&agents, copy->copy, GITCONFIG_MAX_BYTES, &err) < 0 ||
	    carry_back(&merge, copies, copy, &agents, &real, &problem, &err) < 0) {
		config_advice_all_dropped(path, err.text);
		return;
	}
	if (copy->is_main)
		keep_hooks_path(path, copies->hooks_path, &merge);
	if (problem.code == EEXIST) {
		config_advice_stale_lock(path);
		error_set(&problem, "the file is locked");
	}
	config_advice_dropped(path, &merge.real, &merge.conflicts, "it was also changed outside");
	config_advice_dropped(path, &merge.real, &merge.gone, "there is no such branch");
	config_advice_dropped(path, &merge.real, &merge.unsafe, NULL);
	if (*problem.text)
		config_advice_dropped(path, &merge.real, &merge.safe, problem.text);
}

void gitcopies_finish(struct gitcopies *copies)
{
	copies->lock_wait_ms = LOCK_WAIT_MS;
	for (size_t i = 0; i < copies->len; i++)
		finish(copies, &copies->items[i]);
}
