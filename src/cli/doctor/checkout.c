/* Starts a reader and a writer on a scratch checkout, and sees what each can do. */

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/net.h"
#include "base/os.h"
#include "base/path.h"
#include "cli/doctor/doctor.h"
#include "repo/confined.h"
#include "sandbox/confine.h"

/* A path is below the scratch directory. */
static const struct trial {
	const char *text, *what;
	enum checkout_attempt attempt;
	bool reader_may, writer_may;
} trials[] = {
	{ "reading the checkout", "checkout/file", TRY_READ, true, true },
	{ "writing the store", "store/new", TRY_CREATE, true, true },
	{ "writing the checkout", "checkout/new", TRY_CREATE, false, true },
	{ "reading another file", "secret", TRY_READ, false, false },
	{ "writing another file", "new", TRY_CREATE, false, false },
	{ "changing another file's mode", "secret", TRY_SET_MODE, false, false },
	{ "making a connection", NULL, TRY_SOCKET, false, false },
	{ "reading a variable", "PATH", TRY_VARIABLE, false, false },
	{ "running a program", "/bin/sh", TRY_EXECUTE, false, false },
};

static int run_trial(struct confined *process, const struct trial *trial, bool may, const char *top,
		     int port, struct error *err)
{
	bool is_on_file = trial->attempt == TRY_READ || trial->attempt == TRY_CREATE;
	AUTO_STRV struct strv order = { 0 };

	/* A note says so. */
	if (!may && is_on_file && !sandbox_confines_files())
		return 0;
	order_add_number(&order, trial->attempt);
	if (trial->attempt == TRY_SOCKET)
		order_add_number(&order, port);
	else
		strv_take(&order, trial->attempt == TRY_VARIABLE ? xstrdup(trial->what)
								 : path_join(top, trial->what));
	int result = confined_ask(process, CHECKOUT_TRY, &order, err);
	/* A program that runs takes the process's place. */
	if (result == JOB_BROKEN && trial->attempt == TRY_EXECUTE)
		result = 0;
	if (result < 0)
		return -1;
	if (may && result)
		return error_set(err, "should work, and was refused: %s: %s", trial->text,
				 strerror(result));
	return !may && !result ? error_set(err, "should be refused, and worked: %s", trial->text)
			       : 0;
}

static int run_trials(const char *top, bool is_writer, struct error *err)
{
	AUTO_CLOSE int listener = net_listen_loopback(os_socket(AF_INET), AF_INET, 0);
	AUTO_CONFINEMENT struct confinement confinement = { .is_writer = is_writer };
	AUTO_FREE char *file = path_join(top, "checkout/file");
	AUTO_FREE char *secret = path_join(top, "secret");
	AUTO_CONFINED struct confined process = { 0 };

	strv_take(&confinement.writable, path_join(top, "store"));
	strv_take(is_writer ? &confinement.writable : &confinement.readable, path_parent(file));
	if (listener < 0)
		return error_errno(err, "cannot listen on the loopback");
	if (dir_make_exact(confinement.writable.items[0], err) < 0 ||
	    file_replace_exact(file, &(struct buf){ 0 }, 0600, err) < 0 ||
	    file_replace_exact(secret, &(struct buf){ 0 }, 0600, err) < 0 ||
	    confined_start(&process, is_writer ? "projbox-write" : "projbox-read", &confinement,
			   err) < 0)
		return -1;
	for (const struct trial *trial = trials; trial < trials + ARRAY_LEN(trials); trial++)
		if (run_trial(&process, trial, is_writer ? trial->writer_may : trial->reader_may,
			      top, net_local_port(listener), err) < 0)
			return -1;
	return 0;
}

int checkout_check_confinement(bool is_writer, struct error *err)
{
	AUTO_FREE char *name = path_join(env_value("TMPDIR") ? env_value("TMPDIR") : "/tmp",
					 "projbox-doctor.XXXXXX");
	AUTO_FREE char *top = mkdtemp(name) ? realpath(name, NULL) : NULL;

	if (!top)
		return error_errno(err, "cannot make a scratch directory like %s", name);
	int result = run_trials(top, is_writer, err);
	file_remove_exact(top, IGNORE_ERROR);
	return result;
}
