#include "policy/writable.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/os.h"
#include "base/program.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "policy/project.h"

#define WRAPPER_TIMEOUT_MS 10000

static char *darwin_dir(bool cache)
{
#ifdef _CS_DARWIN_USER_TEMP_DIR
	char path[1024];

	if (confstr(cache ? _CS_DARWIN_USER_CACHE_DIR : _CS_DARWIN_USER_TEMP_DIR, path,
		    sizeof(path)))
		return path_real(path);
#endif
	(void)cache;
	return NULL;
}

void writable_find(struct writable *writable, const struct project *project,
		   const struct settings *effective, const struct settings *approval)
{
	bool real_state = settings_is(effective, KEY_STATE, "host");

	*writable = (struct writable){ .darwin_temp = darwin_dir(false),
				       .darwin_cache = darwin_dir(true) };
	state_list_roots(&writable->roots, &project->state, project->repo.root,
			 project->repo.common_dir);
	if (writable->darwin_temp)
		strv_add(&writable->roots, writable->darwin_temp);
	if (writable->darwin_cache)
		strv_add(&writable->roots, writable->darwin_cache);

	SETTINGS_EACH(line, effective, KEY_ANY)
		if (line->key == KEY_WRITE || (line->key == KEY_REAL_STATE && real_state))
			settings_copy(&writable->lines, line);
	SETTINGS_EACH(line, &writable->lines, KEY_ANY)
		strv_take(&writable->roots, project_resolve(project, line->value));
	SETTINGS_EACH(line, approval, KEY_WRITE)
		strv_take(&writable->roots, project_resolve(project, line->value));
	if (settings_is(effective, KEY_KEYCHAIN, "yes"))
		strv_take(&writable->roots, path_join(project->repo.home, MACOS_KEYCHAINS));
}

bool path_steps_are_trusted(const struct strv *steps, const struct strv *roots,
			    const struct state *state)
{
	STRV_EACH(step, steps) {
		/* Ask about a name below the step, in case the step itself was a root. */
		AUTO_FREE char *within = path_join(step, "file");

		if (state && state_was_writable(state, within))
			return false;
	}
	return path_steps_avoid(steps, roots);
}

bool path_is_trusted(const char *path, const struct strv *roots, const struct state *state)
{
	AUTO_STRV struct strv steps = { 0 };
	char *real = path_resolve(path, &steps, IGNORE_ERROR);

	if (!real)
		return false;
	strv_take(&steps, real);
	return path_steps_are_trusted(&steps, roots, state);
}

/* A script, a version manager's shim, or Apple's, none of which a confined process can run. */
static bool is_wrapper(const char *real)
{
	AUTO_CLOSE int fd = open(real, OS_READ_FILE);
	char start[2];

	return (os_is_macos && !strcmp(real, "/usr/bin/git")) ||
	       strcmp(path_base(real), "git") != 0 ||
	       (read(fd, start, 2) == 2 && !memcmp(start, "#!", 2));
}

/* git keeps a copy of itself among its helpers, and names their directory without a repository. */
static char *git_behind(const char *wrapper, const struct strv *env)
{
	AUTO_STRV struct strv argv = { 0 };
	AUTO_BUF struct buf said = { 0 };

	strv_add_all(&argv, (const char *[]){ wrapper, "--exec-path", NULL });
	if (subprocess_output(&said, &argv, env, WRAPPER_TIMEOUT_MS, IGNORE_ERROR) < 0 ||
	    *buf_str(&said) != '/')
		return NULL;
	return path_join(text_trim(said.data), "git");
}

char *writable_find_trusted_git(struct strv *env, const char *root, const char *common_dir,
				const struct state *state)
{
	AUTO_STRV struct strv roots = { 0 }, dirs = { 0 };

	state_list_roots(&roots, state, root, common_dir);
	program_environment(env, &roots);
	strv_split(&dirs, env_get(env, "PATH"), ":");
	strv_add(&dirs, "/usr/bin");
	STRV_EACH(dir, &dirs) {
		AUTO_FREE char *git = path_join(dir, "git");

		if (access(git, X_OK) < 0 || file_is_dir(git) ||
		    !path_is_trusted(git, &roots, state))
			continue;
		AUTO_FREE char *real = path_real(git);
		if (!is_wrapper(real))
			return mem_take(&real);
		AUTO_FREE char *behind = git_behind(git, env);
		if (behind && access(behind, X_OK) == 0 && path_is_trusted(behind, &roots, state))
			return path_real(behind);
	}
	return NULL;
}
