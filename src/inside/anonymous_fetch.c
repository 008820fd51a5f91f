#include "inside/anonymous_fetch.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "inside/control_client.h"
#include "wire/pktline.h"

#define CONNECT "stateless-connect git-upload-pack\n"

char *anonymous_fetch_url(const json_t *asked)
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

/* git's own helper speaks the protocol over HTTP, and takes its URL as it is. */
static int start_helper(const char *url)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0)
		return -1;
	if (fork() == 0) {
		dup2(ends[1], STDIN_FILENO);
		dup2(ends[1], STDOUT_FILENO);
		dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
		close(ends[0]);
		setenv("GIT_TERMINAL_PROMPT", "0", 1);
		execlp("git", "git", "-c", "credential.helper=", "remote-http", url, url,
		       (char *)NULL);
		_exit(EXIT_PROJBOX);
	}
	close(ends[1]);
	return ends[0];
}

int anonymous_fetch(const char *url)
{
	/* The input's thread uses it until the process ends. */
	static int helper;
	char packet[64 * KIB];
	pthread_t input;

	if ((helper = start_helper(url)) < 0 ||
	    fd_write_all(helper, CONNECT, strlen(CONNECT)) < 0 ||
	    !control_read(helper, packet, 1) || *packet != '\n' ||
	    pthread_create(&input, NULL, control_copy_input, &helper))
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
