#include "repo/confined.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "ipc/spawner.h"
#include "repo/gitconfig.h"
#include "repo/gitdir.h"

/* A process that is stuck in the kernel must not hold projbox for ever. */
#define KILL_TIMEOUT_MS 5000

bool confined_path_is_in(const char *path, const struct strv *dirs)
{
	AUTO_FREE char *clean = *path == '/' ? path_clean(path) : NULL;

	return clean && !strcmp(clean, path) && path_below_any(path, dirs);
}

bool confined_reply(struct link *link, uint64_t number)
{
	link_send(link, &(struct message){ .type = ANSWER_RESULT, .numbers = { number } });
	link_flush(link);
	return true;
}

/*
 * The agent can take the owner's permissions off its files, and Landlock has no rule for chmod().
 * So a confined process cannot call it, and asks. A reader can make nothing executable that way.
 */
static int set_mode(const struct confined *process, const char *path, mode_t wanted)
{
	if (!confined_path_is_in(path, &process->roots))
		return EPERM;
	AUTO_CLOSE int dir = dir_open_parent(path);
	const char *name = path_base(path);
	struct stat st;

	if (dir >= 0)
		os_unlock(dir, name);
	if (dir < 0 || fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return errno;
	mode_t readers = S_ISDIR(st.st_mode) ? S_IRWXU : S_IRUSR;
	mode_t bits = process->link.peer == PEER_WRITER ? 07777 : readers;
	return file_set_mode_at(dir, name, (st.st_mode & 07777 & ~bits) | (wanted & bits)) ? 0
											   : errno;
}

/* Landlock refuses a link that would make a file writable. This one is read-only by its mode. */
static int link_pack(const struct confined *process, const char *pack, const char *name)
{
	const struct strv store = { (char *[]){ process->store, NULL }, 1 };

	if (!process->store || !confined_path_is_in(pack, &process->roots) ||
	    !text_ends(pack, ".pack") || !confined_path_is_in(name, &store))
		return EPERM;
	AUTO_CLOSE int from = dir_open_parent(pack), to = dir_open_parent(name);
	struct stat st;

	if (fstatat(from, path_base(pack), &st, AT_SYMLINK_NOFOLLOW) < 0)
		return errno;
	if (!S_ISREG(st.st_mode) || (st.st_mode & 0222))
		return EPERM;
	return linkat(from, path_base(pack), to, path_base(name), 0) < 0 ? errno : 0;
}

/*
 * Another repository's worktree may lie in the process's directories, with its index outside. The
 * agent can aim a `.git` file anywhere, so it is the git directory that has to name the worktree.
 */
static bool send_index(const struct confined *process, struct link *link, const char *path)
{
	const char *name = path_base(path);
	AUTO_GITCONFIG struct gitconfig config = { 0 };

	if (*path != '/' || (strcmp(name, "index") != 0 && !text_after(name, "sharedindex.")))
		return confined_reply(link, EPERM);
	AUTO_FREE char *git_dir = path_parent(path), *common_dir = gitdir_common(git_dir);
	gitconfig_read_plain(&config, git_dir, "config");
	gitconfig_read_plain(&config, git_dir, GITDIR_LOCKED "/config");
	AUTO_FREE char *worktree = gitdir_named_worktree(git_dir, common_dir, &config);
	if (!worktree || !path_below_any(worktree, &process->roots))
		return confined_reply(link, EPERM);
	AUTO_CLOSE int fd = os_open_exact(path, OS_READ_FILE);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return confined_reply(link, (uint64_t)errno);
	if (!S_ISREG(st.st_mode) || link->leaving.len ||
	    !link_send(link, MESSAGE(ANSWER_RESULT_WITH_FD, .fds = { fd })))
		return confined_reply(link, EPERM);
	return true;
}

static bool serve(void *context, struct link *link, const struct message *request)
{
	struct confined *process = context;
	const char *const *texts = request->texts;

	if (process->serve && process->serve(process->context, link, request))
		return true;
	if (request->type == ASK_SET_MODE)
		return confined_reply(
			link, (uint64_t)set_mode(process, texts[0], (mode_t)request->numbers[0]));
	if (request->type == ASK_LINK_PACK)
		return confined_reply(link, (uint64_t)link_pack(process, texts[0], texts[1]));
	if (request->type == ASK_OPEN_INDEX)
		return send_index(process, link, texts[0]);
	return false;
}

int confined_start(struct confined *process, const char *name,
		   const struct confinement *confinement, struct error *err)
{
	bool is_writer = confinement->is_writer;
	AUTO_STRV struct strv order = { 0 };
	int number = spawner_spawn(&process->link, name, is_writer ? PEER_WRITER : PEER_READER,
				   is_writer, err);

	if (number < 0)
		return -1;
	process->number = number;
	process->who = is_writer ? "the process that writes the checkout"
				 : "the process that reads the checkout";
	confinement_add_to_order(&order, confinement);
	confined_send(process, CHECKOUT_CONFINE, &order, -1);
	return 0;
}

void confined_send(struct confined *process, enum checkout_order which, const struct strv *order,
		   int fd)
{
	struct message message = { .type = fd < 0 ? JOB_ORDER : JOB_ORDER_WITH_FD,
				   .numbers = { which },
				   .texts = order ? strv_items(order) : NULL,
				   .text_count = order ? order->len : 0,
				   .fds = { fd } };

	/* A long order must not lie in our queue. Those during a run are short, and must never
	 * block. */
	if (order)
		link_send_now(&process->link, &message);
	else if (link_send(&process->link, &message) && process->link.watch)
		link_flush(&process->link);
}

int confined_await(struct confined *process, int timeout_ms, struct error *err)
{
	process->answer.serve = serve;
	process->answer.context = process;
	int result = job_await(&process->link, process->who, &process->answer, timeout_ms, err);

	if (result == JOB_BROKEN)
		confined_kill(process);
	return result;
}

int confined_ask(struct confined *process, enum checkout_order which, const struct strv *order,
		 struct error *err)
{
	job_answer_release(&process->answer);
	confined_send(process, which, order, -1);
	return confined_await(process, -1, err);
}

void confined_kill(struct confined *process)
{
	if (process->number)
		spawner_kill(process->number);
	link_await_end(&process->link, KILL_TIMEOUT_MS);
	link_close(&process->link);
	process->number = 0;
}

void confined_close(struct confined *process)
{
	if (process->number)
		spawner_kill(process->number);
	process->number = 0;
	link_close(&process->link);
	strv_release(&process->roots);
	mem_replace(&process->store, NULL);
	job_answer_release(&process->answer);
}
