#include "checkout/parent.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/os.h"
#include "base/path.h"
#include "ipc/job.h"

static struct link *parent;
static atomic_bool outlives;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void send_now(const struct message *message)
{
	pthread_mutex_lock(&lock);
	link_send_now(parent, message);
	pthread_mutex_unlock(&lock);
}

void parent_send_item(unsigned list, const char *text)
{
	pthread_mutex_lock(&lock);
	job_send_item(parent, list, text);
	pthread_mutex_unlock(&lock);
}

void parent_send_list(unsigned list, const struct strv *texts)
{
	STRV_EACH(text, texts)
		parent_send_item(list, text);
}

void parent_send_done(int result, const struct error *err)
{
	fflush(stdout);
	pthread_mutex_lock(&lock);
	job_send_done(parent, result, err);
	pthread_mutex_unlock(&lock);
}

void parent_send_finding(unsigned flags, const char *path, const char *message,
			 const char *replaced)
{
	send_now(MESSAGE(JOB_FINDING, .numbers = { flags }, TEXTS(path, message, replaced)));
}

void parent_report(const char *path, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	AUTO_FREE char *message = xvasprintf(format, args);
	va_end(args);
	parent_send_finding(0, path, message, NULL);
}

static bool call(const struct message *request, struct message *answer)
{
	pthread_mutex_lock(&lock);
	bool answered = parent && link_try_call(parent, request, answer);
	pthread_mutex_unlock(&lock);
	return answered;
}

uint64_t parent_ask(const struct message *request, uint64_t otherwise)
{
	AUTO_MESSAGE struct message answer = { 0 };

	return call(request, &answer) ? answer.numbers[0] : otherwise;
}

int parent_open_index(const char *path)
{
	AUTO_MESSAGE struct message answer = { 0 };
	int refusal = errno;

	if (call(MESSAGE(ASK_OPEN_INDEX, TEXTS(path)), &answer) && answer.fds[0] >= 0)
		return message_take_fd(&answer, 0);
	errno = answer.numbers[0] == ENOENT ? ENOENT : refusal;
	return -1;
}

/* The caller frees it. One that cannot be told is empty, which the parent refuses. */
static char *path_at(int dir, const char *name)
{
	AUTO_FREE char *above = *name == '/' ? xstrdup("/") : os_path_of(dir);
	AUTO_FREE char *path = above ? path_join(above, name) : NULL;

	return path ? path_clean(path) : xstrdup("");
}

int parent_link_pack(const char *path, const char *link)
{
	errno = (int)parent_ask(MESSAGE(ASK_LINK_PACK, TEXTS(path, link)), EPIPE);
	return errno ? -1 : 0;
}

static bool set_mode(int dir, const char *name, mode_t mode)
{
	AUTO_CLOSE int fd = openat(dir, name, OS_READ_FILE | O_NOFOLLOW);

	if (fd >= 0 && fchmod(fd, mode) == 0)
		return true;
	if (errno != EACCES && errno != EPERM)
		return false;
	AUTO_FREE char *path = path_at(dir, name);
	errno = (int)parent_ask(MESSAGE(ASK_SET_MODE, .numbers = { mode }, TEXTS(path)), EPIPE);
	return !errno;
}

static void send_notice(const char *text)
{
	send_now(MESSAGE(JOB_NOTICE, TEXTS(text)));
}

void parent_adopt(struct link *link)
{
	parent = link;
	notice_redirect(send_notice);
	file_redirect_set_mode(set_mode);
}

bool parent_has_moved_on(void)
{
	return parent->parsed < parent->in.len ||
	       poll(&(struct pollfd){ .fd = parent->watch->fd, .events = POLLIN }, 1, 0) > 0;
}

int parent_await(struct message *order, int other, int timeout_ms)
{
	struct pollfd fds[] = { { parent->watch->fd, POLLIN, 0 }, { other, POLLIN, 0 } };

	if (parent->parsed == parent->in.len)
		poll(fds, ARRAY_LEN(fds), timeout_ms);
	return link_await(parent, order, 0, IGNORE_ERROR);
}

static void await_hangup(void *context)
{
	struct pollfd link = { .fd = ((struct watch *)context)->fd, .events = POLLHUP };

	while (poll(&link, 1, -1) < 0 || !(link.revents & (POLLHUP | POLLERR | POLLNVAL)))
		uv_sleep(10);
	if (!outlives)
		_exit(EXIT_PROJBOX);
}

void parent_exit_together(void)
{
	static uv_thread_t thread;

	uv_thread_create(&thread, await_hangup, parent->watch);
}

void parent_outlive(void)
{
	outlives = true;
}
