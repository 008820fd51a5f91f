#include "policy/project.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/json_pick.h"
#include "base/program.h"
#include "base/text.h"
#include "policy/config/trust.h"
#include "repo/discover.h"

#define NO_CHECKOUT "/projbox-no-checkout"

static int choose_agent(struct project *project, struct error *err)
{
	const struct options *options = project->options;

	if (options->agent) {
		project->agent = presets_named(&project->presets, "agent", options->agent, err);
		if (!project->agent)
			return error_at(err, "--agent");
	} else if (options->command && options->command[0]) {
		project->agent = presets_for_command(&project->presets, options->command[0]);
	}
	if (project->agent)
		project->agent_state =
			xasprintf("%s/agents/%s", project->state.dir, project->agent->name);
	return 0;
}

static void find_tool(struct project *project, const char *name)
{
	AUTO_FREE char *path = program_find(name, &project->tool_env, &project->writable.roots);

	env_set(&project->tools, name, path);
}

void project_settle(struct project *project, const struct settings *effective,
		    const struct settings *approval)
{
	strv_release(&project->tool_env);
	writable_find(&project->writable, project, effective, approval);
	program_environment(&project->tool_env, &project->writable.roots);

	mem_replace(&project->ssh_command, xstrdup(settings_value(effective, KEY_SSH_COMMAND)));
	find_tool(project, "git");
	find_tool(project, env_value("GIT_SSH") ? env_value("GIT_SSH") : "ssh");
	PRESETS_EACH(preset, &project->presets)
		SETTINGS_EACH(command, &preset->settings, KEY_URL_COMMAND)
			find_tool(project, command->parts->path);
}

const char *project_tool(const struct project *project, const char *name)
{
	return env_get(&project->tools, name);
}

/* The presets need no repository, so they are read while libgit2 loads. */
static int begin(struct project *project, const struct options *options, struct error *err)
{
	*project = (struct project){ .options = options };
	AUTO_FREE char *home = discover_start(err) < 0 ? NULL : repo_find_home(err);
	if (!home)
		return -1;
	AUTO_FREE char *config_dir = state_config_dir(home);
	return presets_load(&project->presets, config_dir, options->for_macos, err);
}

static int open_around_repo(struct project *project, struct error *err)
{
	const struct repo *repo = &project->repo;

	snprintf(project->uid, sizeof(project->uid), "%u", (unsigned)getuid());
	if (state_open(&project->state, repo, err) < 0 || choose_agent(project, err) < 0)
		return -1;
	AUTO_STRV struct strv dirs = { 0 };
	AUTO_FREE char *dir = xstrdup(repo->cwd);
	for (; path_below(dir, repo->root); mem_replace(&dir, path_parent(dir)))
		strv_add(&dirs, dir);
	if (strcmp(repo->root, NO_CHECKOUT) != 0 &&
	    markers_detect(&project->presets, repo, &dirs, true, err) < 0)
		return -1;

	project->policy_file = path_join(repo->root, POLICY_FILE);
	project->rules_file = path_join(project->state.dir, "rules.ini");
	project->nested = state_was_writable_by_others(&project->state, repo->common_dir);
	return project->options->trust ? trust_read_proposal(&project->trusted, project, err) : 0;
}

int project_open(struct project *project, const struct options *options, struct error *err)
{
	if (begin(project, options, err) < 0)
		return -1;
	return repo_open(&project->repo, state_trusts, err) < 0 ? -1
								: open_around_repo(project, err);
}

int project_open_anywhere(struct project *project, const struct options *options, struct error *err)
{
	struct repo *repo = &project->repo;

	if (begin(project, options, err) < 0)
		return -1;
	if (repo_open(repo, state_trusts, err) < 0) {
		repo_release(repo);
		*repo = (struct repo){ .home = repo_find_home(err),
				       .cwd = xstrdup(NO_CHECKOUT),
				       .root = xstrdup(NO_CHECKOUT),
				       .git_dir = xstrdup(NO_CHECKOUT "/.git"),
				       .common_dir = xstrdup(NO_CHECKOUT "/.git") };
	}
	return repo->home ? open_around_repo(project, err) : -1;
}

void project_policy_files(const struct project *project, struct strv *paths)
{
	strv_add(paths, SYSTEM_CONFIG_DIR "/config.ini");
	strv_take(paths, path_join(project->state.config_dir, "config.ini"));
	strv_add(paths, project->policy_file);
	strv_take(paths, trust_approval_path(project));
	strv_add(paths, project->rules_file);
}

bool project_is_config(const struct project *project, const char *path)
{
	AUTO_STRV struct strv places = { 0 };

	strv_add(&places, SYSTEM_CONFIG_DIR);
	strv_add(&places, project->state.config_dir);
	strv_take(&places, path_join(project->repo.home, ".ssh/config"));
	strv_add_all(&places, strv_items(&project->repo.config_files));
	STRV_EACH(place, &places) {
		AUTO_FREE char *real = path_real(place);

		if (path_below(path, real))
			return true;
	}
	return false;
}

char *project_expand(const struct project *project, const char *text)
{
	const char *state = project->agent_state ? project->agent_state : project->state.cache;
	const char *darwin_temp = project->writable.darwin_temp;

	if (!strchr(text, '$'))
		return xstrdup(text);
	return text_fill(text, "${STATE}", state, "${CACHE}", project->state.cache, "${WORKTREE}",
			 project->repo.root, "${HOME}", project->repo.home, "${DARWIN_TEMP}",
			 darwin_temp ? darwin_temp : MACOS_TMP, "${UID}", project->uid, NULL);
}

char *project_path(const struct project *project, const char *text)
{
	AUTO_FREE char *expanded = project_expand(project, text);

	return path_expand(expanded, project->repo.home, project->repo.root);
}

char *project_resolve(const struct project *project, const char *text)
{
	AUTO_FREE char *path = project_path(project, text);

	return path_real(path);
}

static void split_member(const struct project *project, struct strv *names, const char *text)
{
	/* It is split before it is expanded, since ${WORKTREE} holds slashes. */
	strv_split(names, text, "/");
	for (size_t i = 0; i < names->len; i++)
		mem_replace(&names->items[i], project_expand(project, names->items[i]));
}

json_t *project_member(const struct project *project, json_t *value, const char *member)
{
	AUTO_STRV struct strv names = { 0 };

	split_member(project, &names, member);
	STRV_EACH(name, &names)
		value = json_object_get(value, name);
	return value;
}

json_t *project_pick(const struct project *project, struct buf *text, const struct strv *members)
{
	AUTO_JSON json_t *wanted = json_object();

	STRV_EACH(member, members) {
		AUTO_STRV struct strv names = { 0 };

		split_member(project, &names, member);
		json_pick_want(wanted, &names);
	}
	return json_pick(text, wanted);
}

char *project_locate(const struct project *project, const char *usual)
{
	char *moved = relocations_find(&project->presets.moves, usual);

	return moved ? moved : project_path(project, usual);
}
