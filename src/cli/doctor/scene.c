/* A scratch home with a checkout in it. Nothing of the user's is read or changed. */

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/embedded.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/doctor/doctor.h"
#include "policy/config/parse.h"
#include "policy/config/state.h"
#include "sandbox/sandbox.h"

/* The path of a socket below it must fit in 104 bytes. */
#define MAX_TMPDIR 56

static int put_link(const struct scene *scene, const char *name, const char *target,
		    struct error *err)
{
	AUTO_FREE char *path = path_join(scene->repo, name);

	return symlink(target, path) < 0 ? error_errno(err, "cannot make %s", path) : 0;
}

static int put_files(const struct scene *scene, struct error *err)
{
	AUTO_FREE char *open_port = xasprintf("%d", scene->facts.open_port);
	AUTO_FREE char *tls_port = xasprintf("%d", scene->facts.tls_port);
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
