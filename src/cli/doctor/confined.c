/* Confines processes as the worker, a reader and a writer are, and sees what they can still do. */

#include <fcntl.h>
#include <openssl/rand.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/net.h"
#include "base/os.h"
#include "base/path.h"
#include "cli/doctor/doctor.h"
#include "repo/confined.h"
#include "run/worker.h"
#include "sandbox/confine.h"

#define SHELL "/bin/sh"
#define PATIENCE_MS 10000

static bool can_open(void)
{
	AUTO_CLOSE int fd = open(SHELL, O_RDONLY | O_CLOEXEC);

	return fd >= 0;
}

/* These are the worker's calls that a system's sandbox might check. */
static bool can_serve(uv_loop_t *loop, int listener)
{
	AUTO_CLOSE int client = os_accept(listener);
	static uv_poll_t handle;
	unsigned char key[32];

	return client >= 0 && net_local_port(client) > 0 && RAND_bytes(key, sizeof(key)) == 1 &&
	       uv_poll_init(loop, &handle, client) == 0 && shutdown(client, SHUT_WR) == 0;
}

static int try_all_but_exec(struct error *err)
{
	AUTO_CLOSE int listener = net_listen_loopback(os_socket(AF_INET), AF_INET, 0);
	int port = net_local_port(listener);
	AUTO_CLOSE int client = net_connect_loopback(socket(AF_INET, SOCK_STREAM, 0), port);
	static uv_loop_t loop;

	if (!can_open() || client < 0 ||
	    poll(&(struct pollfd){ .fd = listener, .events = POLLIN }, 1, PATIENCE_MS) != 1)
		return error_errno(err, "should work before it is confined, and was refused");
	if (worker_prepare(&loop, err) < 0)
		return -1;
	if (!can_serve(&loop, listener))
		return error_errno(err, "should work, and was refused: serving a client");
	if (can_open())
		return error_set(err, "should be refused, and worked: opening a file");
	if (net_connect_loopback(socket(AF_INET, SOCK_STREAM, 0), port) >= 0)
		return error_set(err, "should be refused, and worked: making a connection");
	if (attempt_read_environment("outside") == 0)
		return error_set(err,
				 "should be refused, and worked: reading projbox's environment");
	return 0;
}

/* It answers twice, unless a program that runs takes its place. */
static void try_confined(struct link *doctor, void *err)
{
	job_send_done(doctor, try_all_but_exec(err), err);
	execl(SHELL, "sh", "-c", ":", (char *)NULL);
	job_send_done(doctor, 0, err);
}

static int check_worker(struct error *err)
{
	const struct child_options options = { .name = "projbox-doctor",
					       .peer = PEER_JOB,
					       .main = try_confined,
					       .context = err,
					       .keeps_environment = true };
	AUTO_JOB_ANSWER struct job_answer answer = { 0 };
	struct child child;

	if (child_start(&child, &options, err) < 0)
		return -1;
	int result = job_await(&child.link, "it", &answer, -1, err);
	if (result == JOB_BROKEN)
		result = error_set(err, "should work, and was refused: writing to its socket");
	else if (result == 0 && job_await(&child.link, "it", &answer, -1, err) < 0)
		result = error_set(err, "should be refused, and worked: running a program");
	child_end(&child, true);
	return result;
}

/* A path is below the scene's home. */
static const struct trial {
	const char *text, *what;
	enum checkout_attempt attempt;
	bool reader_may, writer_may;
} trials[] = {
	{ "reading the checkout", "repo/README", TRY_READ, true, true },
	{ "writing the store", ".config/saved", TRY_CREATE, true, true },
	{ "writing the checkout", "repo/written", TRY_CREATE, false, true },
	{ "reading another file", "notes", TRY_READ, false, false },
	{ "writing another file", "new", TRY_CREATE, false, false },
	{ "changing another file's mode", "notes", TRY_SET_MODE, false, false },
	{ "making a connection", NULL, TRY_SOCKET, false, false },
	{ "reading a variable", "PATH", TRY_VARIABLE, false, false },
	{ "running a program", SHELL, TRY_EXECUTE, false, false },
};

static int run_trial(struct confined *process, const struct trial *trial, bool may,
		     const char *home, struct error *err)
{
	bool is_on_file = trial->attempt == TRY_READ || trial->attempt == TRY_CREATE;
	AUTO_STRV struct strv order = { 0 };

	/* A note says so. */
	if (!may && is_on_file && !sandbox_confines_files())
		return 0;
	order_add_number(&order, trial->attempt);
	if (trial->attempt == TRY_SOCKET)
		order_add_number(&order, probe_facts[FACT_OPEN_PORT]);
	else
		strv_take(&order, trial->attempt == TRY_VARIABLE ? xstrdup(trial->what)
								 : path_join(home, trial->what));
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

static int check_checkout_process(const struct scene *scene, bool is_writer, struct error *err)
{
	AUTO_CONFINEMENT struct confinement confinement = { .is_writer = is_writer };
	AUTO_CONFINED struct confined process = { 0 };

	strv_take(&confinement.writable, path_join(scene->home, ".config"));
	strv_add(is_writer ? &confinement.writable : &confinement.readable, scene->repo);
	if (confined_start(&process, is_writer ? "projbox-write" : "projbox-read", &confinement,
			   err) < 0)
		return -1;
	for (const struct trial *trial = trials; trial < trials + ARRAY_LEN(trials); trial++)
		if (run_trial(&process, trial, is_writer ? trial->writer_may : trial->reader_may,
			      scene->home, err) < 0)
			return -1;
	return 0;
}

static void judge_confinement(const char *text, int result, const struct error *err)
{
	AUTO_STRV struct strv cures = { 0 };

	if (result == 0) {
		doctor_verdict(true, text);
		return;
	}
	doctor_fail(text, err);
	platform_obstacles(&cures);
	doctor_detail("cure: ", cures.len ? cures.items[0] : USUAL_CURE);
}

void doctor_check_confined(const struct scene *scene)
{
	bool confines_files = sandbox_confines_files();
	struct error err;

	judge_confinement("the proxy's worker cannot open files, connect or run programs",
			  check_worker(&err), &err);
	judge_confinement(
		confines_files
			? "the checkout's reader cannot change it, reach other files or connect"
			: "the checkout's reader cannot connect",
		check_checkout_process(scene, false, &err), &err);
	judge_confinement(confines_files
				  ? "the checkout's writer cannot reach other files or connect"
				  : "the checkout's writer cannot connect",
			  check_checkout_process(scene, true, &err), &err);
}
