#include "inside/shims.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/os.h"
#include "ipc/protocol.h"

int shim_exec(const char *program, char *const *args)
{
	AUTO_STRV struct strv argv = { 0 };

	strv_add(&argv, program);
	strv_add_all(&argv, (const char *const *)args);
	execvp(program, argv.items);
	notice("cannot run %s: %s", program, strerror(errno));
	return 127;
}

static int read_all(struct buf *text, int fd)
{
	for (ssize_t len = 1; len > 0 && text->len <= LENT_MAX_BYTES;) {
		if ((len = read(fd, buf_reserve(text, 64 * KIB), 64 * KIB)) < 0)
			return -1;
		buf_resize(text, text->len + (size_t)len);
	}
	return 0;
}

int shim_run(const char *const *argv, const struct buf *input, struct buf *output)
{
	AUTO_CLOSE int in = os_anonymous_file(), out = os_anonymous_file();
	int status;

	if (input && pwrite(in, buf_str(input), input->len, 0) < 0)
		return EXIT_PROJBOX;
	pid_t child = fork();
	if (child == 0) {
		dup2(in, STDIN_FILENO);
		if (output)
			dup2(out, STDOUT_FILENO);
		_exit(shim_exec(*argv, (char *const *)argv + 1));
	}
	if (child < 0 || waitpid(child, &status, 0) < 0 ||
	    (output && (lseek(out, 0, SEEK_SET) < 0 || read_all(output, out) < 0)))
		return EXIT_PROJBOX;
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int shim_read(struct buf *text, const char *path, struct error *err)
{
	AUTO_CLOSE int fd =
		strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);

	if (fd < 0 || read_all(text, fd) < 0)
		return error_errno(err, "cannot read %s", path);
	if (text->len > LENT_MAX_BYTES || strlen(buf_str(text)) != text->len)
		return error_set(err, "%s is not text of at most %d KiB", path,
				 LENT_MAX_BYTES / 1024);
	return 0;
}
