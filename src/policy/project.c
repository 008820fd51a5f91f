#include "policy/project.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/json_pick.h"
#include "base/program.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "policy/config/trust.h"
#include "repo/discover.h"

#define NO_CHECKOUT "/projbox-no-checkout"
#define TOOL_TIMEOUT_MS 10000
#define FAILURE_KEPT_S 600

/* An agent may be installed under a second name, as a link: Cursor's is `agent`. */
static const struct preset *agent_behind(const struct project *project, const char *command)
{
	const struct preset *agent = presets_for_command(&project->presets, command);
	AUTO_STRV struct strv env = { 0 };

	env_set(&env, "PATH", env_value("PATH"));
	AUTO_FREE char *program = agent ? NULL : program_find(command, &env, &(struct strv){ 0 });
	AUTO_FREE char *real = program ? path_real(program) : NULL;
	return real ? presets_for_command(&project->presets, real) : agent;
}

/* Editors start an adapter by its name, or as `npx @scope/NAME@VERSION` or `node .../NAME/x.js`. */
static const struct preset *find_adapter(const struct presets *presets, char *const *command)
{
	bool is_launcher = text_among(path_base(*command), "npx bunx node");
	AUTO_STRV struct strv names = { 0 };

	if (!is_launcher)
		strv_add(&names, path_base(*command));
	for (command++; is_launcher && *command && !names.len; command++)
		if (**command != '-')
			strv_split(&names, *command, "/@");
	PRESETS_EACH(preset, presets)
		SETTINGS_EACH(adapter, &preset->settings, KEY_ACP_COMMAND)
			if (strv_has(&names, adapter->value))
				return preset;
	return NULL;
}

static int choose_agent(struct project *project, struct error *err)
{
	const struct options *options = project->options;
	const char *command = options->command ? options->command[0] : NULL;
	const struct preset *own = command ? agent_behind(project, command) : NULL;
	const struct preset *adapted =
		command ? find_adapter(&project->presets, options->command) : NULL;

	project->agent = adapted ? adapted : own;
	if (options->agent &&
	    !(project->agent = presets_named(&project->presets, "agent", options->agent, err)))
		return error_at(err, "--agent");
	project->is_direct = own && own == project->agent && !adapted;
	project->speaks_acp =
		options->acp || adapted || (command && project_has_argument(project, KEY_ACP_ARGS));
	if (project->agent)
		project->agent_state =
			xasprintf("%s/agents/%s", project->state.dir, project->agent->name);
	return 0;
}

bool project_has_argument(const struct project *project, enum key_id key)
{
	char *const *command = project->options->command;

	for (char *const *word = command; project->agent && *word; word++) {
		AUTO_FREE char *name = xstrndup(*word, strcspn(*word, "="));

		/* A wrapper's first option is its own, as in sh -c. */
		if ((project->is_direct || word != command + 1) &&
		    settings_find(&project->agent->settings, key, name))
			return true;
	}
	return false;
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

bool project_find_siblings(struct project *project)
{
	AUTO_STRV struct strv roots = { 0 };
	struct error err;

	if (project->sibling_count)
		return false;
	SETTINGS_EACH(line, &project->writable.lines, KEY_WRITE) {
		AUTO_FREE char *dir = project_resolve(project, line->value);
		AUTO_FREE char *pretty = path_pretty(dir, project->repo.home);
		struct sibling sibling = { 0 };

		if (!file_exists_in(dir, ".git") || path_below(dir, project->repo.root) ||
		    path_below(project->repo.root, dir) || !strv_add_new(&roots, dir))
			continue;
		if (repo_open_at(&sibling.repo, dir, state_trusts, &err) < 0 ||
		    state_open(&sibling.state, &sibling.repo, &err) < 0) {
			notice("warning: %s gets no checkpoints: %s", pretty, err.text);
			repo_release(&sibling.repo);
			continue;
		}
		AUTO_FREE char *shown = text_escape(pretty);
		sibling.label = xasprintf(" of %s", shown);
		*ARRAY_PUSH(project->siblings, project->sibling_count) = sibling;
	}
	return project->sibling_count;
}

/* A remote's name has no space. */
const struct sibling *project_sibling_of(const struct project *project, const char *source)
{
	const char *name = text_after(source, "remote ");

	for (size_t i = 0; name && i < project->sibling_count; i++)
		if (!strcmp(name + strcspn(name, " "), project->siblings[i].label))
			return &project->siblings[i];
	return NULL;
}

const char *project_tool(const struct project *project, const char *name)
{
	return env_get(&project->tools, name);
}

char *project_ask_tool(const struct project *project, const struct strv *argv,
		       const struct strv *depends)
{
	AUTO_FREE char *question = strv_join(argv, "\n");
	AUTO_FREE char *path = state_file_for(project->state.root, "answers", question);
	AUTO_BUF struct buf stored = { 0 };
	AUTO_BUF struct buf fresh = { 0 };
	struct stat st;

	/* The first line says which versions of the files the answer was for. */
	buf_addf(&fresh, "%" PRIx64, file_stamp(argv->items[0]));
	STRV_EACH(file, depends)
		buf_addf(&fresh, " %" PRIx64, file_stamp(file));
	buf_addc(&fresh, '\n');
	size_t heading = fresh.len;
	if (file_read(&stored, path, 2 * MIB, IGNORE_ERROR) == 0 &&
	    text_after(buf_str(&stored), fresh.data) &&
	    (stored.len > heading ||
	     (!stat(path, &st) && time(NULL) - st.st_mtime < FAILURE_KEPT_S)))
		return xstrdup(stored.data + heading);
	if (subprocess_output(&fresh, argv, &project->tool_env, TOOL_TIMEOUT_MS, IGNORE_ERROR) < 0)
		buf_resize(&fresh, heading);
	if (state_create(&project->state, IGNORE_ERROR) == 0)
		file_replace_exact(path, &fresh, 0600, IGNORE_ERROR);
	return xstrdup(fresh.data + heading);
}

static int open_project(struct project *project, const struct options *options, bool anywhere,
			struct error *err)
{
	struct repo *repo = &project->repo;
	AUTO_STRV struct strv dirs = { 0 };

	*project = (struct project){ .options = options, .work = repo, .store = &project->state };
	snprintf(project->uid, sizeof(project->uid), "%u", (unsigned)getuid());
	AUTO_FREE char *home = discover_start(err) < 0 ? NULL : repo_find_home(err);
	if (!home)
		return -1;
	/* The presets need no repository, so they are read while libgit2 loads. */
	AUTO_FREE char *config_dir = state_config_dir(home);
	if (presets_load(&project->presets, config_dir, options->for_macos, err) < 0)
		return -1;
	bool has_checkout = repo_open(repo, state_trusts, err) == 0;
	if (!has_checkout && !anywhere)
		return -1;
	if (!has_checkout) {
		repo_release(repo);
		*repo = (struct repo){ .home = mem_take(&home),
				       .cwd = xstrdup(NO_CHECKOUT),
				       .root = xstrdup(NO_CHECKOUT),
				       .git_dir = xstrdup(NO_CHECKOUT "/.git"),
				       .common_dir = xstrdup(NO_CHECKOUT "/.git") };
	}
	AUTO_FREE char *dir = xstrdup(repo->cwd);
	for (; path_below(dir, repo->root); mem_replace(&dir, path_parent(dir)))
		strv_add(&dirs, dir);
	if (state_open(&project->state, repo, err) < 0 || choose_agent(project, err) < 0 ||
	    (has_checkout && markers_detect(&project->presets, repo, &dirs, true, err) < 0))
		return -1;

	project->policy_file = path_join(repo->root, POLICY_FILE);
	project->rules_file = path_join(project->state.dir, "rules.ini");
	project->nested = state_find_maker(&project->state);
	return options->trust ? trust_read_proposal(&project->trusted, project, err) : 0;
}

int project_open(struct project *project, const struct options *options, struct error *err)
{
	return open_project(project, options, false, err);
}

int project_open_anywhere(struct project *project, const struct options *options, struct error *err)
{
	return open_project(project, options, true, err);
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
