#include "inside/shims.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/os.h"
#include "inside/control_client.h"

int shim_run(const char *const *argv, const struct buf *input, struct buf *output)
{
	AUTO_CLOSE int in = os_anonymous_file(), out = os_anonymous_file();
	const int fds[] = { in, output ? out : STDOUT_FILENO, STDERR_FILENO };

	if (input && pwrite(in, buf_str(input), input->len, 0) < 0)
		return EXIT_PROJBOX;
	pid_t child = program_start(argv, NULL, NULL, fds, ARRAY_LEN(fds));
	int status = child < 0 ? -1 : program_wait(child);

	if (status < 0 || (output && (lseek(out, 0, SEEK_SET) < 0 ||
				      fd_read_all(output, out, LENT_MAX_BYTES) < 0)))
		return EXIT_PROJBOX;
	return status;
}

int shim_read(struct buf *text, const char *path, struct error *err)
{
	AUTO_CLOSE int fd =
		strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);

	if (fd < 0 || fd_read_all(text, fd, LENT_MAX_BYTES) < 0)
		return error_errno(err, "cannot read %s", path);
	if (text->len > LENT_MAX_BYTES || strlen(buf_str(text)) != text->len)
		return error_set(err, "%s is not text of at most %d KiB", path,
				 LENT_MAX_BYTES / 1024);
	return 0;
}

int browse_shim_main(char *const *args)
{
	struct error err;

	if (!args[0] || args[1] || strlen(args[0]) > CONTROL_URL_MAX) {
		notice("inside the sandbox, only a URL can be opened: the agent's login page, or "
		       "its own server");
		return 1;
	}
	AUTO_FREE char *answer = control_call(CONTROL_BROWSE, args[0], &err);
	if (!answer)
		return error_print(&err);
	if (!strcmp(answer, CONTROL_OPENED))
		return 0;
	notice("the browser was not opened, since %s; ask the user to open: %s", answer, args[0]);
	return 1;
}
