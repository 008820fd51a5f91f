#include "inside/shims.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "inside/control_client.h"

static int ask(enum lent_service service, const struct strv *files, struct buf *output)
{
	AUTO_STRV struct strv words = { 0 };
	struct error err;

	STRV_EACH(file, files) {
		AUTO_BUF struct buf text = { 0 };

		if (shim_read(&text, file, &err) < 0)
			return error_print(&err);
		strv_add(&words, buf_str(&text));
	}
	int status = control_lent_command(service, &words, output, &err);
	return status < 0 ? error_print(&err) : status;
}

/* git runs `ssh-keygen -Y sign ... FILE`, and reads FILE.sig. The other operations need no key. */
static int sign_as_ssh_keygen(char *const *args, const struct strv *given)
{
	AUTO_STRV struct strv files = { 0 };
	AUTO_BUF struct buf signature = { 0 };
	struct error err;

	if (given->len < 3 || strcmp(args[0], "-Y") != 0 || strcmp(args[1], "sign") != 0)
		return program_exec("ssh-keygen", args);
	strv_add(&files, args[given->len - 1]);
	int status = ask(LENT_SIGN, &files, &signature);
	AUTO_FREE char *path = xasprintf("%s.sig", files.items[0]);
	AUTO_CLOSE int fd =
		status ? -1 : open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	if (status || (fd >= 0 && fd_write_all(fd, signature.data, signature.len) == 0))
		return status;
	error_errno(&err, "cannot write %s", path);
	return error_print(&err);
}

/* git runs `gpg ... -bsau KEY` or `gpg ... --verify FILE -`, with the payload as input. */
static int sign_as_gpg(const struct strv *given)
{
	bool verifies = given->len >= 3 && !strcmp(given->items[given->len - 3], "--verify");
	AUTO_STRV struct strv files = { 0 };
	AUTO_BUF struct buf output = { 0 };

	if (verifies)
		strv_add(&files, given->items[given->len - 2]);
	strv_add(&files, "-");
	int status = ask(verifies ? LENT_VERIFY : LENT_SIGN, &files, &output);
	return fd_write_all(STDOUT_FILENO, output.data, output.len) < 0 ? 1 : status;
}

int sign_shim_main(char *const *args)
{
	AUTO_STRV struct strv given = { 0 };

	if (!*args) {
		notice("--sign is what git runs in place of gpg or ssh-keygen inside a sandbox");
		return EXIT_PROJBOX;
	}
	strv_add_all(&given, (const char *const *)args + 1);
	return strcmp(*args, "ssh") ? sign_as_gpg(&given) : sign_as_ssh_keygen(args + 1, &given);
}
