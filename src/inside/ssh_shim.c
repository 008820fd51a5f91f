/* Inside the sandbox: stands in for ssh, and copies between git and the supervisor. */

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "inside/control_client.h"
#include "inside/shims.h"
#include "wire/receive_pack.h"
#include "wire/ssh_shim.h"

#define CONNECT "stateless-connect git-upload-pack\n"
#define ANONYMOUS_FETCH_UNSTARTED (-1)

/*
 * With `insteadOf`, git takes a public https URL to ssh, where the user's identity is lent only for
 * the remotes. So such a repository is fetched by its https URL, with no identity. This returns
 * the URL that git rewrote to an ssh_shim_request(), or NULL.
 */
static char *anonymous_fetch_url(const json_t *asked)
{
	const char *path = text_after(json_text(asked, "command"), "git-upload-pack '");
	const char *host = json_text(asked, "destination"), *port = json_text(asked, "port");
	AUTO_STRV struct strv rewrites = { 0 }, spellings = { 0 };

	if (!path || !text_ends(path, "'") ||
	    strcmp(json_text(asked, "protocol"), "version=2") != 0)
		return NULL;
	int len = (int)strlen(path) - 1;
	strv_take(&spellings,
		  xasprintf("ssh://%s%s%s%.*s", host, *port ? ":" : "", port, len, path));
	strv_take(&spellings, xasprintf("%s:%.*s", host, len, path));
	strv_split(&rewrites, env_value(REWRITES_VARIABLE) ? env_value(REWRITES_VARIABLE) : "",
		   " ");
	for (size_t i = 0; i + 1 < rewrites.len; i += 2)
		STRV_EACH(url, &spellings)
			if (text_after(url, rewrites.items[i]))
				return xasprintf("%s%s", rewrites.items[i + 1],
						 text_after(url, rewrites.items[i]));
	return NULL;
}

/* A thread that copies standard input to the socket that the argument points at. */
static void *copy_input(void *socket)
{
	int fd = *(int *)socket;
	char bytes[64 * KIB];

	for (ssize_t len; (len = read(STDIN_FILENO, bytes, sizeof(bytes))) != 0;)
		if (len < 0 ? errno != EINTR : fd_write_all(fd, bytes, (size_t)len) < 0)
			break;
	shutdown(fd, SHUT_WR);
	return NULL;
}

/* git's own helper speaks the protocol over HTTP, and takes its URL as it is. */
static int start_helper(const char *url)
{
	const char *argv[] = { "git", "-c", "credential.helper=", "remote-http", url, url, NULL };
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0)
		return -1;
	setenv("GIT_TERMINAL_PROMPT", "0", 1);
	program_start(argv, NULL, NULL, (int[]){ ends[1], ends[1], -1 }, 3);
	close(ends[1]);
	return ends[0];
}

/* Serves git's protocol 2 on the standard streams. Returns a status, or that it never began. */
static int anonymous_fetch(const char *url)
{
	/* The input's thread uses it until the process ends. */
	static int helper;
	char packet[64 * KIB];
	pthread_t input;

	if ((helper = start_helper(url)) < 0 ||
	    fd_write_all(helper, CONNECT, strlen(CONNECT)) < 0 ||
	    !control_read(helper, packet, 1) || *packet != '\n' ||
	    pthread_create(&input, NULL, copy_input, &helper))
		return ANONYMOUS_FETCH_UNSTARTED;
	while (control_read(helper, packet, PKT_HEAD)) {
		packet[PKT_HEAD] = '\0';
		size_t len = strtoul(packet, NULL, 16);

		/* Over a pipe, nothing marks the end of a response. */
		if (len == 2)
			continue;
		len = len < PKT_HEAD ? PKT_HEAD : len;
		if (!control_read(helper, packet + PKT_HEAD, len - PKT_HEAD) ||
		    fd_write_all(STDOUT_FILENO, packet, len) < 0)
			return 1;
	}
	return 0;
}

static int greet(int fd, const json_t *asked, struct error *err)
{
	AUTO_FREE char *line = json_dumps(asked, JSON_COMPACT);
	char answer[sizeof(SSH_SHIM_READY)] = "";

	if (!control_read(fd, answer, sizeof(answer) - 1) || strcmp(answer, SSH_SHIM_READY) != 0) {
		if (text_after(answer, "HTTP/1.1 5"))
			return error_set(err, "the supervisor cannot take another ssh connection; "
					      "see: projbox log");
		error_set(err, "the supervisor did not accept this run's token");
		return error_hint(err, "GIT_SSH_COMMAND works only in the run that set it");
	}
	if (fd_write_all(fd, line, strlen(line)) < 0 || fd_write_all(fd, "\n", 1) < 0)
		return error_errno(err, "cannot reach the sandbox's supervisor");
	return 0;
}

/* Until the supervisor has taken the request, the input stays unread, for another way to fetch. */
static int relay(int port, const char *token, const json_t *asked, struct error *err)
{
	/* The input's thread uses it until the process ends. */
	static int fd;
	int status = CONTROL_STILL_RUNNING;
	pthread_t input;

	if ((fd = control_request(port, token, SSH_SHIM_PATH, err)) < 0 ||
	    greet(fd, asked, err) < 0)
		return -1;
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	if (json_object_get(asked, "optional"))
		status = control_copy_frame(fd, NULL);
	/* Either direction may block while the other must move. */
	if (status == CONTROL_STILL_RUNNING &&
	    (errno = pthread_create(&input, NULL, copy_input, &fd)))
		return error_errno(err, "cannot start a thread");
	while (status == CONTROL_STILL_RUNNING)
		status = control_copy_frame(fd, NULL);
	return status < 0 ? error_set(err, "the supervisor closed the connection") : status;
}

/* args are the proxy's port, the run's token, and then ssh's own. */
static int run(char *const *args, struct error *err)
{
	int port = args[0] && args[1] ? (int)text_number(args[0], 65535) : -1;

	if (port < 1)
		return error_set(err, "--ssh is what git runs in place of ssh inside a sandbox");
	AUTO_JSON json_t *asked = ssh_shim_request(args + 2, err);
	AUTO_FREE char *url = asked ? anonymous_fetch_url(asked) : NULL;
	if (!url)
		return asked ? relay(port, args[1], asked, err) : -1;

	json_object_set_new(asked, "optional", json_true());
	int status = relay(port, args[1], asked, err);
	if (status != EXIT_NOT_LENT || (status = anonymous_fetch(url)) != ANONYMOUS_FETCH_UNSTARTED)
		return status;
	/* It is not public, so the refusal is due, with its cure. */
	json_object_del(asked, "optional");
	return relay(port, args[1], asked, err);
}

int ssh_shim_main(char *const *args)
{
	struct error err;

	signal(SIGPIPE, SIG_IGN);
	int status = run(args, &err);
	if (status < 0)
		error_print(&err);
	return status < 0 ? EXIT_SSH : status;
}
