#include "sandbox/linux/observer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/path.h"
#include "ipc/child.h"
#include "plan/overlays.h"
#include "sandbox/linux/syscalls.h"

#define MAX_REMEMBERED 20000
#define MAX_NESTINGS_TOLD 16
#define COMMAND_MAX 1024
#define CWD (-1)

enum use { USE_LOOK, USE_OPEN, USE_MAKE, USE_CHANGE, USE_REPLACE };

/* The arguments that hold a path, and the directory that it starts from. Flags follow a path. */
static const struct call {
	int number;
	enum use use;
	int path, dir;
} calls[] = {
	{ SCMP_SYS(open), USE_OPEN, 0, CWD },	   { SCMP_SYS(openat), USE_OPEN, 1, 0 },
	{ SCMP_SYS(openat2), USE_LOOK, 1, 0 },	   { SCMP_SYS(creat), USE_REPLACE, 0, CWD },
	{ SCMP_SYS(stat), USE_LOOK, 0, CWD },	   { SCMP_SYS(lstat), USE_LOOK, 0, CWD },
	{ SCMP_SYS(newfstatat), USE_LOOK, 1, 0 },  { SCMP_SYS(statx), USE_LOOK, 1, 0 },
	{ SCMP_SYS(access), USE_LOOK, 0, CWD },	   { SCMP_SYS(faccessat), USE_LOOK, 1, 0 },
	{ SCMP_SYS(faccessat2), USE_LOOK, 1, 0 },  { SCMP_SYS(chdir), USE_LOOK, 0, CWD },
	{ SCMP_SYS(execve), USE_LOOK, 0, CWD },	   { SCMP_SYS(mkdir), USE_MAKE, 0, CWD },
	{ SCMP_SYS(mkdirat), USE_MAKE, 1, 0 },	   { SCMP_SYS(mknodat), USE_MAKE, 1, 0 },
	{ SCMP_SYS(symlink), USE_MAKE, 1, CWD },   { SCMP_SYS(symlinkat), USE_MAKE, 2, 1 },
	{ SCMP_SYS(link), USE_MAKE, 1, CWD },	   { SCMP_SYS(linkat), USE_MAKE, 3, 2 },
	{ SCMP_SYS(unlink), USE_CHANGE, 0, CWD },  { SCMP_SYS(unlinkat), USE_CHANGE, 1, 0 },
	{ SCMP_SYS(rmdir), USE_CHANGE, 0, CWD },   { SCMP_SYS(truncate), USE_CHANGE, 0, CWD },
	{ SCMP_SYS(chmod), USE_CHANGE, 0, CWD },   { SCMP_SYS(fchmodat), USE_CHANGE, 1, 0 },
	{ SCMP_SYS(rename), USE_CHANGE, 0, CWD },  { SCMP_SYS(rename), USE_REPLACE, 1, CWD },
	{ SCMP_SYS(renameat), USE_CHANGE, 1, 0 },  { SCMP_SYS(renameat), USE_REPLACE, 3, 2 },
	{ SCMP_SYS(renameat2), USE_CHANGE, 1, 0 }, { SCMP_SYS(renameat2), USE_REPLACE, 3, 2 },
};

struct observer {
	int listener;
	struct init_config *config;
	json_t *told; /* a set of paths, each after a letter for reading or writing */
	unsigned nestings;
};

/*
 * The kernel gives a process one listener. If projbox is observed itself, the refusal
 * goes unsaid.
 */
int observer_install(struct link *init, const struct plan *plan, struct error *err)
{
	struct filter filter = filter_new(SCMP_ACT_ALLOW);

	for (size_t i = 0; plan->observes && i < ARRAY_LEN(calls); i++)
		filter_add(
			&filter,
			&(struct call_rule){ .action = SCMP_ACT_NOTIFY, .call = calls[i].number },
			1);
	syscalls_add_nesting(&filter, plan->nests ? SCMP_ACT_ALLOW : SCMP_ACT_NOTIFY);
	if (filter_load(&filter) == 0) {
		/* The descriptor belongs to the process, but libseccomp wants some filter named. */
		int listener = seccomp_notify_fd(filter_new(SCMP_ACT_ALLOW).context);

		if (listener < 0)
			job_send_done(init, 0, NULL);
		else
			job_send_fd(init, listener, NULL);
		return 0;
	}
	if (plan->observes) {
		error_errno(err, "--explain cannot observe the command");
		return error_hint(err,
				  "something observes projbox already; ask with: projbox why PATH");
	}
	filter = filter_new(SCMP_ACT_ALLOW);
	syscalls_add_nesting(&filter, SCMP_ACT_ERRNO(EPERM));
	if (filter_load(&filter) < 0)
		return error_errno(err, "cannot load the seccomp filter");
	job_send_done(init, 0, NULL);
	return 0;
}

/* The path that a call names, resolved in the sandbox's tree; or NULL. */
static char *read_path(const struct seccomp_notif *request, const struct call *call)
{
	char name[PATH_MAX + 1] = "", dir[PATH_MAX + 1] = "";
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's */
	const struct iovec theirs = { (void *)(uintptr_t)request->data.args[call->path], PATH_MAX };
	int from = call->dir == CWD ? AT_FDCWD : (int)request->data.args[call->dir];

	if (process_vm_readv((pid_t)request->pid, &(struct iovec){ name, PATH_MAX }, 1, &theirs, 1,
			     0) <= 0 ||
	    !*name)
		return NULL;
	AUTO_FREE char *link = from == AT_FDCWD ? xasprintf("/proc/%u/cwd", request->pid)
						: xasprintf("/proc/%u/fd/%d", request->pid, from);
	if (*name != '/' && (readlink(link, dir, PATH_MAX) < 0 || *dir != '/'))
		return NULL;
	AUTO_FREE char *path = path_join(dir, name);
	/* Their links lead elsewhere for this process. */
	if (path_below(path, "/proc") || path_below(path, "/dev"))
		return NULL;
	if (call->use <= USE_OPEN)
		return path_real(path);
	AUTO_FREE char *clean = path_clean(path), *parent = path_parent(clean);
	AUTO_FREE char *real = path_real(parent);
	return path_join(real, path_base(clean));
}

static void observe(struct observer *observer, const struct seccomp_notif *request,
		    const struct call *call)
{
	const struct plan *plan = observer->config->plan;
	AUTO_FREE char *path = read_path(request, call);
	struct stat st;

	if (!path)
		return;
	struct path_verdict verdict = path_rules_decide(plan, path);
	bool is_scratch = verdict.rule && verdict.rule->kind == PATH_SCRATCH;
	bool exists = lstat(path, &st) == 0;
	uint64_t flags = call->use == USE_OPEN ? request->data.args[call->path + 1] : 0;
	bool writes = call->use == USE_REPLACE || (call->use == USE_MAKE && !exists) ||
		      (flags & O_CREAT) ||
		      (exists && (call->use == USE_CHANGE || (flags & O_ACCMODE) != O_RDONLY));

	/* What is masked, and not left out, has no permissions. */
	if (writes ? verdict.access == ACCESS_WRITE || overlays_holding(plan, path)
		   : (verdict.access != ACCESS_HIDDEN && !is_scratch) ||
			     (exists && (st.st_mode & 0777)))
		return;
	AUTO_FREE char *key = xasprintf("%c%s", writes ? 'w' : 'r', path);
	if (json_object_get(observer->told, key))
		return;
	if (json_object_size(observer->told) == MAX_REMEMBERED)
		json_object_clear(observer->told);
	json_object_set_new_nocheck(observer->told, key, json_true());
	link_send_now(&observer->config->events,
		      MESSAGE(INIT_SOUGHT, .numbers = { writes }, TEXTS(path)));
}

static void tell_of_nesting(struct observer *observer, const struct seccomp_notif *request)
{
	AUTO_FREE char *path = xasprintf("/proc/%u/cmdline", request->pid);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	char words[COMMAND_MAX + 1] = "";
	ssize_t len = read(fd, words, COMMAND_MAX);

	for (ssize_t i = 0; i < len - 1; i++)
		words[i] = words[i] ? words[i] : ' ';
	if (len > 0 && observer->nestings++ < MAX_NESTINGS_TOLD)
		link_send_now(&observer->config->events, MESSAGE(INIT_NESTING, TEXTS(words)));
}

/* Only the calls of the table go on. Any other that comes here would make a user namespace. */
static void serve(struct link *init, void *context)
{
	struct observer *observer = context;

	(void)init;
	for (;;) {
		struct seccomp_notif request = { 0 };

		/* ENOENT means that the caller has been killed. */
		if (ioctl(observer->listener, SECCOMP_IOCTL_NOTIF_RECV, &request) < 0) {
			if (errno == ENOENT || errno == EINTR)
				continue;
			return;
		}
		struct seccomp_notif_resp answer = { .id = request.id, .error = -EPERM };
		for (size_t i = 0; i < ARRAY_LEN(calls); i++) {
			if (calls[i].number != request.data.nr ||
			    request.data.arch != seccomp_arch_native())
				continue;
			observe(observer, &request, &calls[i]);
			answer = (struct seccomp_notif_resp){
				.id = request.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE
			};
		}
		if (answer.error)
			tell_of_nesting(observer, &request);
		ioctl(observer->listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
	}
}

int observer_start(int listener, struct init_config *config, struct error *err)
{
	AUTO_JSON json_t *told = json_object();
	const int kept[] = { listener, config->events.watch->fd };
	const struct child_options options = { "projbox-explain", .main = serve,
					       .context = &(struct observer){ listener, config,
									      told, 0 },
					       .kept = kept, .kept_count = ARRAY_LEN(kept) };
	struct child child;

	return child_start(&child, &options, err);
}
