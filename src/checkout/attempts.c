/* What `projbox doctor` has a reader and a writer try. */

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/net.h"
#include "base/text.h"
#include "checkout/orders.h"

static int try_open(const char *path, int flags)
{
	AUTO_CLOSE int fd = open(path, flags | O_CLOEXEC, 0600);

	return fd;
}

/* On Linux, chmod() seems to work and does nothing. */
static int try_set_mode(const char *path)
{
	struct stat st;

	if (chmod(path, 0700) < 0 || stat(path, &st) < 0)
		return -1;
	errno = EPERM;
	return st.st_mode & S_IXUSR ? 0 : -1;
}

static int try_connect(const char *port)
{
	AUTO_CLOSE int fd = net_connect_loopback(socket(AF_INET, SOCK_STREAM, 0),
						 (int)text_number(port, UINT16_MAX));

	return fd;
}

static int attempt(enum checkout_attempt which, const char *what)
{
	switch (which) {
	case TRY_READ:
		return try_open(what, O_RDONLY);
	case TRY_CREATE:
		return try_open(what, O_WRONLY | O_CREAT);
	case TRY_SET_MODE:
		return try_set_mode(what);
	case TRY_SOCKET:
		return try_connect(what);
	case TRY_VARIABLE:
		errno = ENOENT;
		return getenv(what) ? 0 : -1;
	default:
		return execl(what, "sh", "-c", ":", (char *)NULL);
	}
}

int do_try(struct order *order, struct error *err)
{
	enum checkout_attempt which = (enum checkout_attempt)order_number(order);

	(void)err;
	return attempt(which, order_text(order)) < 0 ? errno : 0;
}
