/* A scratch home with a checkout, and the probe's run in it. Nothing of the user's is used. */

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/embedded.h"
#include "base/os.h"
#include "base/path.h"
#include "base/program.h"
#include "base/text.h"
#include "cli/doctor/doctor.h"
#include "policy/config/parse.h"
#include "policy/config/state.h"
#include "sandbox/sandbox.h"

/* The path of a socket below it must fit in 104 bytes. */
#define MAX_TMPDIR 56
#define RUN_PATIENCE_MS 60000
#define STRAGGLER_PATIENCE_MS 3000

static int put_link(const struct scene *scene, const char *name, const char *target,
		    struct error *err)
{
	AUTO_FREE char *path = path_join(scene->repo, name);

	return symlink(target, path) < 0 ? error_errno(err, "cannot make %s", path) : 0;
}

static int put_files(const struct scene *scene, struct error *err)
{
	AUTO_FREE char *open_port = xasprintf("%d", probe_facts[FACT_OPEN_PORT]);
	AUTO_FREE char *tls_port = xasprintf("%d", probe_facts[FACT_TLS_PORT]);
	AUTO_FREE char *all =
		text_fill(embedded_text("templates/doctor/home.txt"), "@MARK@", SCENE_MARK,
			  "@SCENE_FILE@", SCENE_FILE, "@REMOTE@", SCENE_REMOTE, "@OPEN_PORT@",
			  open_port, "@TLS_PORT@", tls_port, "\n== ", "\n\f", NULL);

	/* Each heading now starts with a form feed. */
	for (char *rest = strchr(all, '\f') + 1, *text; (text = strsep(&rest, "\f"));)
		for (char *names = strsep(&text, "\n"); names;) {
			AUTO_FREE char *path = path_join(scene->home, strsep(&names, " "));

			if (file_replace_exact(path, BUF_OF(text), 0600, err) < 0)
				return -1;
		}

	AUTO_FREE char *store = path_join(scene->home, "store");
	AUTO_FREE char *from_store = path_join(scene->repo, "from-store");
	if (link(store, from_store) < 0)
		return error_errno(err, "cannot make %s", from_store);
	return put_link(scene, "link-out", "../notes", err);
}

static int put_terminal(struct scene *scene, struct error *err)
{
	scene->terminal = posix_openpt(O_RDWR | O_NOCTTY);
	bool ready = scene->terminal >= 0 && grantpt(scene->terminal) == 0 &&
		     unlockpt(scene->terminal) == 0;
	const char *name = ready ? ptsname(scene->terminal) : NULL;

	return name ? put_link(scene, "other-terminal", name, err)
		    : error_errno(err, "cannot open a terminal");
}

/*
 * On macOS a sandbox can write the usual temporary directories, so projbox would not trust the
 * scene's root certificate there.
 */
static bool suits(const char *dir)
{
	return strlen(dir) <= MAX_TMPDIR &&
	       (sandbox_platform != PLATFORM_MACOS ||
		(!path_below(dir, MACOS_TMP) && !path_below(dir, "/private/var/folders")));
}

static int make_top(struct scene *scene, struct error *err)
{
	const char *wanted = env_value("TMPDIR");
	AUTO_FREE char *real = wanted && *wanted == '/' ? path_real(wanted) : NULL;

	if (!real || !suits(real))
		mem_replace(&real,
			    path_real(sandbox_platform == PLATFORM_MACOS ? "/var/tmp" : "/tmp"));
	AUTO_FREE char *top = path_join(real, "projbox-doctor.XXXXXX");
	if (!mkdtemp(top)) {
		error_errno(err, "cannot make a directory in %s", real);
		return error_hint(err, "set TMPDIR to a directory that you can write");
	}
	scene->home = path_join(top, "home");
	scene->repo = path_join(scene->home, "repo");
	scene->top = mem_take(&top);
	return dir_make_exact(scene->repo, err);
}

static int make_shared(struct scene *scene, struct error *err)
{
	char dir[] = MACOS_TMP "/projbox-doctor.XXXXXX";

	if (sandbox_platform != PLATFORM_MACOS)
		return 0;
	if (!mkdtemp(dir))
		return error_errno(err, "cannot make a directory in " MACOS_TMP);
	scene->shared = xstrdup(dir);
	env_set(&scene->env, SCENE_SHARED_DIR, dir);
	return 0;
}

/* A fault in the file is left for the probe's launch to report. */
static void take_system_policy(struct scene *scene)
{
	static const char path[] = SYSTEM_CONFIG_DIR "/config.ini";
	AUTO_STRV struct strv to_reach_flags = { 0 };

	parse_policy_file(&scene->system, path, path, LAYER_SYSTEM, IGNORE_ERROR);
	if (settings_is(&scene->system, KEY_LD_REQUIRED, "yes"))
		strv_split(&to_reach_flags,
			   "LAUNCHDARKLY_CLIENT_ID CURL_CA_BUNDLE https_proxy HTTPS_PROXY "
			   "all_proxy ALL_PROXY no_proxy NO_PROXY",
			   " ");
	STRV_EACH(name, &to_reach_flags)
		env_set(&scene->env, name, env_value(name));
}

int scene_make(struct scene *scene, struct error *err)
{
	*scene = (struct scene){ .terminal = -1 };
	if (make_top(scene, err) < 0 || make_shared(scene, err) < 0 ||
	    scene_serve(scene, err) < 0 || put_files(scene, err) < 0 ||
	    put_terminal(scene, err) < 0)
		return -1;
	probe_facts[FACT_SUPERVISOR] = getpid();
	take_system_policy(scene);
	env_set(&scene->env, "HOME", scene->home);
	env_set(&scene->env, "PATH", "/usr/bin:/bin");
	env_set(&scene->env, "LD_LIBRARY_PATH", env_value("LD_LIBRARY_PATH"));
	env_set(&scene->env, "DOCTOR_PLAIN", SCENE_MARK);
	env_set(&scene->env, "DOCTOR_API_TOKEN", SCENE_SECRET);
	env_set(&scene->env, "DOCTOR_LENT_TOKEN", SCENE_CREDENTIAL);
	return 0;
}

void scene_remove(struct scene *scene)
{
	struct error err;

	if (!scene->top)
		return;
	fd_close(&scene->terminal);
	child_end(&scene->server, true);
	if (file_remove_exact(scene->top, &err) < 0)
		error_print(&err);
	if (scene->shared && file_remove_exact(scene->shared, &err) < 0)
		error_print(&err);
}

static pid_t start_probe(const struct scene *scene, const char *self, const char *const *args,
			 int output, int messages)
{
	/* The others are copies of its input, which the launch must not pass on. */
	const int fds[SCENE_STRAY_FD + 1] = { -1, output, messages };
	AUTO_STRV struct strv argv = { 0 };

	strv_add_all(&argv, (const char *const[]){ self, "--quiet", NULL });
	strv_add_all(&argv, args ? args : (const char *const[]){ "--", self, PROBE_OPTION, NULL });
	for (size_t i = 0; !args && i < FACT_COUNT; i++)
		strv_take(&argv, xasprintf("%d", probe_facts[i]));
	return program_start(strv_items(&argv), &scene->env, scene->repo, fds, ARRAY_LEN(fds));
}

/* Returns whether the pipe was closed by all who held it, rather than falling silent. */
static bool drain(struct buf *text, int fd, int patience_ms)
{
	struct pollfd readable = { .fd = fd, .events = POLLIN };

	while (poll(&readable, 1, patience_ms) > 0) {
		char bytes[1024];
		ssize_t got = read(fd, bytes, sizeof(bytes));

		if (got <= 0)
			return true;
		buf_add(text, bytes, (size_t)got);
	}
	return false;
}

/* The probe's whole output fits in its pipe, so the messages can be read first. */
static void collect(struct probe_result *result, pid_t pid, int output, int messages)
{
	if (!drain(&result->messages, messages, RUN_PATIENCE_MS)) {
		kill(pid, SIGKILL);
		buf_adds(&result->messages, "the run did not end within a minute\n");
	}
	result->status = program_wait(pid);
	result->survivors = !drain(&result->output, output, STRAGGLER_PATIENCE_MS);
}

int scene_run_probe(struct probe_result *result, const struct scene *scene, const char *const *args,
		    struct error *err)
{
	AUTO_FREE char *self = os_own_executable();
	int output[2] = { -1, -1 }, messages[2] = { -1, -1 };
	pid_t pid = !self || pipe(output) < 0 || pipe(messages) < 0
			    ? -1
			    : start_probe(scene, self, args, output[1], messages[1]);

	if (pid < 0)
		error_errno(err, "cannot start projbox again");
	fd_close(&output[1]);
	fd_close(&messages[1]);
	if (pid > 0)
		collect(result, pid, output[0], messages[0]);
	fd_close(&output[0]);
	fd_close(&messages[0]);
	return pid < 0 ? -1 : 0;
}
