#include "base/program.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/os.h"
#include "base/text.h"

char *program_resolve_trusted(const char *path, const struct strv *untrusted)
{
	AUTO_STRV struct strv steps = { 0 };
	AUTO_FREE char *real = *path == '/' ? path_resolve(path, &steps, IGNORE_ERROR) : NULL;

	if (!real)
		return NULL;
	strv_add(&steps, real);
	return path_steps_avoid(&steps, untrusted) ? mem_take(&real) : NULL;
}

/* Replaces each $NAME and ${NAME} by this process's variable. */
static char *expand_variables(const char *text)
{
	struct buf out = { 0 };

	for (const char *dollar; (dollar = strchr(text, '$'));) {
		bool braced = dollar[1] == '{';
		const char *start = dollar + 1 + braced;
		AUTO_FREE char *name = xstrndup(start, strspn(start, TEXT_WORD));

		buf_addf(&out, "%.*s%s", (int)(dollar - text), text,
			 env_value(name) ? env_value(name) : "");
		text = start + strlen(name);
		text += braced && *text == '}';
	}
	buf_adds(&out, text);
	return buf_detach(&out);
}

int program_check_shell(const char *command, const char *home, const struct strv *untrusted,
			struct error *err)
{
	AUTO_FREE char *expanded = expand_variables(command);
	AUTO_FREE char *unquoted = text_fill(expanded, "\"", "", "'", "", NULL);
	AUTO_STRV struct strv words = { 0 };

	/* A quote may join the parts of a path, or hold one that has spaces. */
	strv_split(&words, unquoted, " \t=;&|<>()`");
	strv_split(&words, expanded, "\"'");
	STRV_EACH(word, &words) {
		AUTO_FREE char *path = path_expand(word, home, "/");
		AUTO_FREE char *trusted = program_resolve_trusted(path, untrusted);

		if (!trusted)
			return error_set(err, "it uses %s, which the agent can write", word);
	}
	return 0;
}

/* Whether a variable lists places that code is loaded from, or a config that can name a program. */
static bool leads_to_code(const char *name)
{
	static const char *const endings[] = { "PATH",	   "LIB",	  "LIBRARIES",
					       "PRELOAD",  "ASKPASS",	  "SHELL",
					       "_DIRS",	   "_CONFIG_DIR", "_CONFIG_HOME",
					       "GNUPGHOME" };

	for (size_t i = 0; i < ARRAY_LEN(endings); i++)
		if (text_ends(name, endings[i]))
			return true;
	return false;
}

static void drop_untrusted(struct strv *env, const char *name, const struct strv *untrusted)
{
	AUTO_STRV struct strv places = { 0 };
	AUTO_STRV struct strv kept = { 0 };

	strv_split(&places, env_get(env, name), ":");
	STRV_EACH(place, &places) {
		/* Tools run from "/". A relative PATH entry would find the checkout's programs. */
		AUTO_FREE char *path =
			strcmp(name, "PATH") ? path_join("/", place) : xstrdup(place);
		AUTO_FREE char *real = program_resolve_trusted(path, untrusted);

		if (real)
			strv_add(&kept, place);
	}
	if (kept.len == places.len && strcmp(name, "PATH") != 0)
		return;
	AUTO_FREE char *value = strv_join(&kept, ":");
	env_set(env, name, *value ? value : NULL);
}

void program_environment(struct strv *env, const struct strv *untrusted)
{
	/* These point a tool at a repository, or load code from one that a shell has activated. */
	static const char *const dropped[] = {
		"GIT_DIR",	"GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE",
		"NODE_OPTIONS", "NODE_PATH",	 "PYTHONPATH",	   "VIRTUAL_ENV",
		"RUBYOPT",	"RUBYLIB",	 "PERL5LIB",	   "BASH_ENV",
		"OLDPWD",	"PWD",
	};
	AUTO_STRV struct strv own = { 0 };

	env_copy_own(env);
	env_copy_own(&own);
	for (size_t i = 0; i < ARRAY_LEN(dropped); i++)
		env_set(env, dropped[i], NULL);
	STRV_EACH(variable, &own) {
		AUTO_FREE char *name = xstrndup(variable, strcspn(variable, "="));

		if (leads_to_code(name) && env_get(env, name))
			drop_untrusted(env, name, untrusted);
	}
	if (!env_get(env, "PATH"))
		env_set(env, "PATH", "/usr/bin:/bin");
}

char *program_find(const char *name, const struct strv *env, const struct strv *untrusted)
{
	const char *search_path = env_get(env, "PATH");
	AUTO_STRV struct strv dirs = { 0 };

	strv_split(&dirs, search_path ? search_path : "/usr/bin:/bin", ":");
	STRV_EACH(dir, &dirs) {
		AUTO_FREE char *path = path_join(dir, name);

		if (access(path, X_OK) < 0 || file_is_dir(path))
			continue;
		AUTO_FREE char *real = program_resolve_trusted(path, untrusted);
		if (real)
			return mem_take(&path);
	}
	return NULL;
}

int program_exec(const char *program, char *const *args)
{
	AUTO_STRV struct strv argv = { 0 };

	strv_add(&argv, program);
	strv_add_all(&argv, (const char *const *)args);
	execvp(program, argv.items);
	notice("cannot run %s: %s", program, strerror(errno));
	return 127;
}

pid_t program_start(const char *const *argv, const struct strv *env, const char *dir,
		    const int *fds, int fd_count)
{
	extern char **environ;
	pid_t pid = fork();

	if (pid != 0)
		return pid;
	signal(SIGINT, SIG_DFL);
	for (int i = 0; i < fd_count; i++)
		if (dup2(fds[i] < 0 ? open("/dev/null", O_RDWR) : fds[i], i) < 0)
			_exit(EXIT_PROJBOX);
	os_close_from(fd_count);
	if (env)
		environ = env->items;
	_exit(dir && chdir(dir) < 0 ? EXIT_PROJBOX : program_exec(*argv, (char *const *)argv + 1));
}

int program_wait(pid_t pid)
{
	int status;

	while (waitpid(pid, &status, 0) < 0)
		if (errno != EINTR)
			return -1;
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
