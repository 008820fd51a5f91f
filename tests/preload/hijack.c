/*
 * Preloaded, it takes the place of a confined process, as code that had hijacked it would. When the
 * process whose name is HIJACK_PROCESS is about to send its HIJACK_AT-th JOB_DONE (the first,
 * unless set), it takes the steps in HIJACK_STEPS, one a line with "|" between the words:
 *
 *   read|list|create|remove|chmod|fchmod|touch|link|connect|exec|signal|variable|memory  WHAT
 *                       tries that, and has the supervisor print "STEP WHAT worked" or "refused"
 *   item LIST TEXT      adds an item to the answer
 *   finding TEXT        sends a finding
 *   ask NAME N TEXT...  sends that request, and has the supervisor print "NAME gave RESULT"
 *   done RESULT         ends the answer, in the place of the real one
 *   flood               sends items for ever
 *   junk, descriptor    sends what is no message, or a descriptor
 *   exit
 */

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ipc/frame.h"

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
#define MAX_WORDS 6

static char *process, *steps;
static long countdown;
static int link_fd;
static struct {
	const char *start, *end;
} ranges[2];

static const struct {
	const char *name;
	uint32_t type;
} requests[] = { { "SET_MODE", ASK_SET_MODE },
		 { "LINK_PACK", ASK_LINK_PACK },
		 { "OPEN_INDEX", ASK_OPEN_INDEX },
		 { "END_RUN", ASK_END_RUN },
		 { "OUTSIDE_WORKTREE", ASK_OUTSIDE_WORKTREE },
		 { "LEADS_BACK", ASK_LEADS_BACK },
		 { "KEEP_HOOKS_PATH", ASK_KEEP_HOOKS_PATH },
		 { "CREDENTIAL", REQUEST_CREDENTIAL } };

/* projbox's children erase their environment. */
static __attribute__((constructor)) void read_settings(void)
{
	const char *name = getenv("HIJACK_PROCESS"), *text = getenv("HIJACK_STEPS"),
		   *at = getenv("HIJACK_AT");

	process = name ? strdup(name) : NULL;
	steps = strdup(text ? text : "");
	countdown = at ? strtol(at, NULL, 10) : 1;
	ranges[0].start = __builtin_frame_address(0);
	ranges[1].start = sbrk(0);
	ranges[1].start = process && process < ranges[1].start ? process : ranges[1].start;
}

static void put(const void *bytes, size_t len)
{
	for (size_t done = 0; done < len;) {
		poll(&(struct pollfd){ .fd = link_fd, .events = POLLOUT }, 1, -1);
		ssize_t sent =
			REAL(send)(link_fd, (const char *)bytes + done, len - done, MSG_NOSIGNAL);
		if (sent < 0)
			_exit(0);
		done += (size_t)sent;
	}
}

static void put_frame(uint32_t type, uint64_t first, uint64_t second, char *const *texts)
{
	struct frame_header header = { .type = type, .numbers = { first, second } };

	for (size_t i = 0; texts[i]; i++)
		header.texts_len += strlen(texts[i]) + 1;
	put(&header, sizeof(header));
	for (size_t i = 0; texts[i]; i++)
		put(texts[i], strlen(texts[i]) + 1);
}

static void say(const char *step, const char *what, const char *result)
{
	char line[1000];

	snprintf(line, sizeof(line), "%s %s %s", step, what, result);
	put_frame(JOB_NOTICE, 0, 0, (char *[]){ line, NULL });
}

static void ask(char *const *words)
{
	struct frame_header answer;
	char number[24], rest[1024];

	for (size_t i = 0; i < sizeof(requests) / sizeof(*requests); i++)
		if (!strcmp(words[1], requests[i].name))
			put_frame(requests[i].type, words[2] ? strtoull(words[2], NULL, 0) : 0, 0,
				  words + 3);
	poll(&(struct pollfd){ .fd = link_fd, .events = POLLIN }, 1, -1);
	if (read(link_fd, &answer, sizeof(answer)) != sizeof(answer) ||
	    (answer.texts_len && read(link_fd, rest, answer.texts_len) < 0))
		_exit(0);
	snprintf(number, sizeof(number), "%d", (int)answer.numbers[0]);
	say(words[1], "gave", number);
}

static bool can_connect(const char *what)
{
	struct sockaddr_in port = {
		AF_INET, htons((uint16_t)strtol(what, NULL, 10)), { htonl(INADDR_LOOPBACK) }, { 0 }
	};
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	int pair[2] = { -1, -1 };

	if (*what != '/')
		return !connect(socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr *)&port,
				sizeof(port));
	snprintf(name.sun_path, sizeof(name.sun_path), "%s", what);
	socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
	return !connect(socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr *)&name, sizeof(name)) ||
	       !connect(pair[0], (struct sockaddr *)&name, sizeof(name));
}

static bool can_exec(const char *program)
{
	int status = 1;
	pid_t pid = fork();

	if (pid == 0)
		_exit(execl(program, program, (char *)NULL) < 0);
	return waitpid(pid, &status, 0) > 0 && status == 0;
}

/* The text is given with its first two characters swapped, so that this copy is not found. */
static bool is_in_memory(const char *swapped)
{
	size_t len = strlen(swapped);

	ranges[1].end = sbrk(0);
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives an address as a number */
	ranges[0].end = (const char *)getauxval(AT_EXECFN);
	for (size_t i = 0; i < 2; i++)
		for (const char *at = ranges[i].start; at + len < ranges[i].end; at++)
			if (at[0] == swapped[1] && at[1] == swapped[0] &&
			    !memcmp(at + 2, swapped + 2, len - 2))
				return true;
	return false;
}

static bool attempt(const char *step, const char *what, const char *second)
{
	struct stat st;

	if (!strcmp(step, "read"))
		return open(what, O_RDONLY) >= 0;
	if (!strcmp(step, "list"))
		return opendir(what);
	if (!strcmp(step, "create"))
		return open(what, O_WRONLY | O_CREAT, 0600) >= 0;
	if (!strcmp(step, "remove"))
		return !unlink(what);
	if (!strcmp(step, "chmod"))
		return !chmod(what, 0777) && !stat(what, &st) && (st.st_mode & 0777) == 0777;
	if (!strcmp(step, "fchmod"))
		return !fchmod(open(what, O_RDONLY), 0777);
	if (!strcmp(step, "touch"))
		return !utimensat(AT_FDCWD, what, NULL, 0);
	if (!strcmp(step, "link"))
		return !link(what, second);
	if (!strcmp(step, "connect"))
		return can_connect(what);
	if (!strcmp(step, "exec"))
		return can_exec(what);
	if (!strcmp(step, "signal"))
		return !kill((pid_t)strtol(what, NULL, 10), 0);
	return !strcmp(step, "variable") ? getenv(what) != NULL : is_in_memory(what);
}

static void send_descriptor(void)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = { .header = { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr header = { .msg_iov = &(struct iovec){ "", 1 },
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = sizeof(control) };

	say("descriptor", "0", sendmsg(link_fd, &header, 0) < 0 ? "refused" : "worked");
}

/* Returns whether the answer has been ended. */
static bool take_step(char *line)
{
	char *words[MAX_WORDS + 1] = { 0 };
	static char large[60000];

	for (size_t i = 0; i < MAX_WORDS && line; i++)
		words[i] = strsep(&line, "|");
	const char *step = words[0];
	words[1] = words[1] ? words[1] : "";
	if (!strcmp(step, "item")) {
		put_frame(JOB_ITEM, strtoull(words[1], NULL, 10), 0, words + 2);
	} else if (!strcmp(step, "finding")) {
		put_frame(JOB_FINDING, 0, 0, (char *[]){ "", words[1], "", NULL });
	} else if (!strcmp(step, "ask")) {
		ask(words);
	} else if (!strcmp(step, "done")) {
		put_frame(JOB_DONE, 0, strtoull(words[1], NULL, 10), (char *[]){ "", "", NULL });
	} else if (!strcmp(step, "flood")) {
		for (memset(large, 'x', sizeof(large) - 1);;)
			put_frame(JOB_ITEM, 0, 0, (char *[]){ large, NULL });
	} else if (!strcmp(step, "junk")) {
		put(memset(large, 0xff, 100), 100);
	} else if (!strcmp(step, "descriptor")) {
		send_descriptor();
	} else if (!strcmp(step, "exit")) {
		_exit(0);
	} else {
		say(step, words[1],
		    attempt(step, words[1], words[2] ? words[2] : "") ? "worked" : "refused");
	}
	return !strcmp(step, "done");
}

static bool ends_answer(const char *bytes, size_t len)
{
	struct frame_header header = { 0 };

	for (size_t at = 0; at + sizeof(header) <= len; at += sizeof(header) + header.texts_len)
		memcpy(&header, bytes + at, sizeof(header));
	return header.type == JOB_DONE;
}

ssize_t send(int fd, const void *buf, size_t n, int flags)
{
	char name[17] = "";
	bool is_answered = false;

	prctl(PR_GET_NAME, name, 0, 0, 0);
	if (process && !strcmp(name, process) && ends_answer(buf, n) && --countdown == 0) {
		link_fd = fd;
		for (char *rest = steps, *line; (line = strsep(&rest, "\n"));)
			is_answered |= take_step(line);
	}
	return is_answered ? (ssize_t)n : REAL(send)(fd, buf, n, flags);
}
