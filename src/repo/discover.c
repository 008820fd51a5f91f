/*
 * git_repository_open() is never called. It refuses reftable, SHA-256 and other ordinary layouts,
 * and obeys core.worktree, with which an earlier run could move the writable root.
 */
#include "repo/discover.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/os.h"
#include "base/path.h"
#include "ipc/child.h"
#include "ipc/job.h"
#include "repo/gitdir.h"
#include "repo/libgit2.h"
#include "repo/remote.h"

#define WHO "libgit2's process"
#define TIMEOUT_MS 30000
#define ODD_REMOTE "look for an odd name or URL in 'git remote -v'"

enum order {
	ORDER_CHECKOUT, /* ; the directory to start from, GIT_CEILING_DIRECTORIES */
	ORDER_REMOTES,	/* ; config text */
};

enum list { LIST_ROOT, LIST_GIT_DIR, LIST_KEYS, LIST_VALUES };

static struct child child;

/* libgit2 names the git directory alone. The root is the directory whose `.git` led it there. */
static int find_checkout(struct link *parent, const char *cwd, const char *ceilings,
			 struct error *err)
{
	git_buf found = { 0 };
	AUTO_FREE char *git_dir = libgit2.repository_discover(&found, cwd, true, ceilings) == 0
					  ? path_real(found.ptr)
					  : NULL;

	libgit2.buf_dispose(&found);
	for (AUTO_FREE char *dir = xstrdup(cwd);; mem_replace(&dir, path_parent(dir))) {
		AUTO_FREE char *entry = path_join(dir, ".git");
		AUTO_FREE char *target = file_exists(entry) ? gitdir_of_worktree(dir) : NULL;

		if (target && git_dir && path_same(target, git_dir) && gitdir_has_head(git_dir)) {
			job_send_item(parent, LIST_ROOT, dir);
			job_send_item(parent, LIST_GIT_DIR, target);
			return 0;
		}
		/* libgit2 has stopped short of it, at a ceiling or in a bare repository. */
		if (target && gitdir_has_head(target) &&
		    (git_dir ? !path_same(git_dir, dir) && path_below(git_dir, dir) : *ceilings))
			break;
		/* git would go on upwards, but a larger checkout must not become writable. */
		if (target) {
			error_set(err, "%s does not lead to a git repository", entry);
			if (file_is_dir(entry))
				return error_hint(
					err, "it needs a valid HEAD, and the directories objects "
					     "and refs; after a run, try 'projbox undo'");
			return error_hint(err,
					  "mend or remove it; after a run, try 'projbox undo', "
					  "and for a moved worktree, 'git worktree repair'");
		}
		if (!strcmp(dir, "/"))
			break;
	}
	error_set(err, "%s is not in a git worktree", cwd);
	err->code = ENOENT;
	if (*ceilings)
		return error_hint(err, "change to a checkout, or check GIT_CEILING_DIRECTORIES");
	return error_hint(err, "change to a checkout, or make this one with 'git init'");
}

struct listing {
	struct link *parent;
	git_strarray names;
};

/* git_remote_lookup() would give only the last of a remote's URLs. */
static int send_url(const git_config_entry *entry, void *context)
{
	const struct listing *listing = context;
	AUTO_FREE char *name = remote_name_of(entry->name);

	for (size_t i = 0; name && i < listing->names.count; i++) {
		if (strcmp(name, listing->names.strings[i]) != 0)
			continue;
		job_send_item(listing->parent, LIST_KEYS, entry->name);
		job_send_item(listing->parent, LIST_VALUES, entry->value);
		break;
	}
	return 0;
}

static int list_remotes(struct link *parent, const char *text, struct error *err)
{
	AUTO_CLOSE int fd = os_anonymous_file();
	AUTO_FREE char *path = xasprintf("%s/%d", os_is_macos ? "/dev/fd" : "/proc/self/fd", fd);
	git_repository *repository = NULL;
	git_config *config = NULL;
	struct listing listing = { .parent = parent };

	/* libgit2 would take a file that it cannot reach for an empty one. */
	if (fd < 0 || fd_write_all(fd, text, strlen(text)) < 0 || lseek(fd, 0, SEEK_SET) < 0 ||
	    access(path, R_OK) < 0)
		return error_errno(err, "cannot hand the remotes to libgit2 as %s", path);
	int result = libgit2.config_open_ondisk(&config, path);
	if (result == 0)
		result = libgit2.repository_new(&repository);
	if (result == 0)
		result = libgit2.repository_set_config(repository, config);
	if (result == 0)
		result = libgit2.remote_list(&listing.names, repository);
	if (result == 0)
		result = libgit2.config_foreach(config, send_url, &listing);
	if (result < 0) {
		error_set(err, "libgit2 cannot list the remotes: %s", libgit2_problem());
		error_hint(err, ODD_REMOTE);
	}
	libgit2.strarray_dispose(&listing.names);
	libgit2.repository_free(repository);
	libgit2.config_free(config);
	return result < 0 ? -1 : 0;
}

static void serve(struct link *parent, void *context)
{
	struct error err = { 0 }, ignored;
	int started = libgit2_start(&err);

	(void)context;
	for (;;) {
		AUTO_MESSAGE struct message order = { 0 };
		int result = started;

		if (link_await(parent, &order, -1, &ignored) <= 0)
			return;
		if (result == 0 && order.numbers[0] == ORDER_CHECKOUT)
			result = find_checkout(parent, order.texts[0], order.texts[1], &err);
		else if (result == 0)
			result = list_remotes(parent, order.texts[0], &err);
		job_send_done(parent, result, &err);
	}
}

int discover_start(struct error *err)
{
	if (child.link.watch)
		return 0;
	child_end(&child, true);
	return child_start(&child,
			   &(struct child_options){
				   .name = "projbox-libgit2", .peer = PEER_JOB, .main = serve },
			   err);
}

static int ask(enum order order, const char *first, const char *second, struct job_answer *answer,
	       struct error *err)
{
	if (discover_start(err) < 0)
		return -1;
	link_send(
		&child.link,
		&(struct message){ .type = JOB_ORDER, .numbers = { order }, TEXTS(first, second) });
	int result = job_await(&child.link, WHO, answer, TIMEOUT_MS, err);
	if (result != JOB_PENDING)
		return result < 0 ? -1 : 0;
	child_end(&child, true);
	error_set(err, WHO " gave no answer in %d seconds", TIMEOUT_MS / 1000);
	return error_hint(err,
			  "look for a huge .git file, or for thousands of remotes in git's config");
}

int discover_checkout(const char *cwd, char **root, char **git_dir, struct error *err)
{
	AUTO_JOB_ANSWER struct job_answer answer = { 0 };

	if (ask(ORDER_CHECKOUT, cwd, getenv("GIT_CEILING_DIRECTORIES"), &answer, err) < 0)
		return -1;
	const struct strv *roots = &answer.lists[LIST_ROOT], *dirs = &answer.lists[LIST_GIT_DIR];
	if (roots->len != 1 || dirs->len != 1 || *roots->items[0] != '/' ||
	    *dirs->items[0] != '/' || !path_below(cwd, roots->items[0]))
		return error_set(err, WHO " named no checkout round %s", cwd);
	*root = xstrdup(roots->items[0]);
	*git_dir = xstrdup(dirs->items[0]);
	return 0;
}

/*
 * libgit2 gets the remotes' own keys, from files that scopes.c has read. It misses some includes,
 * and its parser takes quadratic time on names that collide, such as an agent can give to branches.
 */
int discover_remotes(struct gitconfig *urls, const struct gitconfig *config, struct error *err)
{
	AUTO_JOB_ANSWER struct job_answer answer = { 0 };
	AUTO_BUF struct buf text = { 0 };

	GITCONFIG_EACH(entry, config) {
		AUTO_FREE char *name = remote_name_of(entry->key);

		/* git passes over a name that could be a path. */
		if (name && *name != '/')
			gitconfig_add(urls, entry->key, entry->value);
	}
	gitconfig_format(&text, urls);
	if (ask(ORDER_REMOTES, buf_str(&text), NULL, &answer, err) < 0)
		return -1;
	const struct strv *keys = &answer.lists[LIST_KEYS], *values = &answer.lists[LIST_VALUES];
	/* The user's identity is lent to these, so an answer with any other is refused. */
	bool same = keys->len == urls->len && values->len == urls->len;
	for (size_t i = 0; same && i < urls->len; i++)
		same = !strcmp(keys->items[i], urls->entries[i].key) &&
		       !strcmp(values->items[i], urls->entries[i].value);
	if (same)
		return 0;
	error_set(err, "libgit2 lists other remotes than git's config has");
	return error_hint(err, ODD_REMOTE);
}

void discover_stop(void)
{
	link_close(&child.link);
	if (child.pid > 0 && waitpid(child.pid, NULL, WNOHANG) != 0)
		child.pid = 0;
}
