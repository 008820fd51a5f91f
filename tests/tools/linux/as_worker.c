/*
 * as_worker confined|free FILE PORT
 *
 * Tries what the proxy's worker must and must not be able to do, on a file and on a listener at
 * 127.0.0.1, and prints each result. The last attempt runs a program that prints "exec worked".
 */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/net.h"
#include "base/text.h"
#include "sandbox/worker.h"

static void show(const char *attempt, ssize_t result)
{
	AUTO_FREE char *line = xasprintf("%s %s\n", attempt, result < 0 ? "refused" : "worked");

	fd_write_all(STDOUT_FILENO, line, strlen(line));
}

int main(int argc, char **argv)
{
	struct sockaddr_storage listener, any_port;
	struct sockaddr *to = (struct sockaddr *)&listener;
	int inherited[5];
	struct error err;
	char byte = 'x';

	if (argc != 4)
		return 2;
	socklen_t len = net_loopback(&listener, AF_INET, (int)text_number(argv[3], 65535));
	net_loopback(&any_port, AF_INET, 0);
	struct msghdr message = { .msg_name = to,
				  .msg_namelen = len,
				  .msg_iov = &(struct iovec){ &byte, 1 },
				  .msg_iovlen = 1 };

	/* Like the sockets that the monitor sends, these belong to the network outside. */
	for (size_t i = 0; i < ARRAY_LEN(inherited); i++)
		if ((inherited[i] = socket(AF_INET, SOCK_STREAM, 0)) < 0)
			return 2;
	if (connect(inherited[0], to, len) < 0)
		return 2;
	if (!strcmp(argv[1], "confined") && sandbox_confine_worker(&err) < 0)
		return error_print(&err);

	show("recv", recv(inherited[0], &byte, 1, 0));
	show("send", send(inherited[0], &byte, 1, MSG_NOSIGNAL));
	show("open", open(argv[2], O_RDONLY));
	show("socket", socket(AF_INET, SOCK_STREAM, 0));
	show("connect", connect(inherited[1], to, len));
	show("sendto", sendto(inherited[2], &byte, 1, MSG_FASTOPEN | MSG_NOSIGNAL, to, len));
	show("sendmsg", sendmsg(inherited[3], &message, MSG_FASTOPEN | MSG_NOSIGNAL));
	show("bind", bind(inherited[4], (struct sockaddr *)&any_port, len));
	show("listen", listen(inherited[4], 1));
	show("exec", execl("/bin/echo", "echo", "exec worked", (char *)NULL));
	return 0;
}
