#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "agent/own_sandbox.h"
#include "base/embedded.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/args.h"
#include "cli/commands.h"
#include "cli/hook/hook.h"
#include "policy/config/parse.h"
#include "policy/policy.h"

#define SURVEY_MAX_DEPTH 3
#define SURVEY_MAX_DIRS 2000
#define OTHERS_CODE "node_modules vendor third_party target build dist venv __pycache__"
#define PLAIN_NAME "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-+@/"

struct survey {
	struct strv at_root, below; /* toolchains */
	struct strv secrets;	    /* relative to the root */
};

static void survey_release(struct survey *survey)
{
	strv_release(&survey->at_root);
	strv_release(&survey->below);
	strv_release(&survey->secrets);
}

static bool is_env_file(const char *name)
{
	return (!strcmp(name, ".env") || text_after(name, ".env.")) &&
	       !text_among(strrchr(name, '.') + 1, "example sample template dist defaults");
}

/* A name comes from the checkout, and must not be able to write a line of its own. */
static void note_secret(struct survey *survey, const struct repo *repo, const char *path)
{
	const char *name = path_below(path, repo->root);

	if (file_is_dir(path) || repo_tracks(repo, path))
		return;
	if (!name[strspn(name, PLAIN_NAME)])
		strv_add(&survey->secrets, name);
	else
		notice("'%s' may hold secrets; to hide it, add a pattern for it to [files] hide",
		       name);
}

static void note_toolchains(struct strv *names, const struct strv *known, struct presets *presets,
			    const char *dir)
{
	PRESETS_EACH(preset, presets)
		preset->detected = false;
	presets_detect(presets, dir);
	PRESETS_EACH(preset, presets)
		if (preset->detected && preset_is(preset, "toolchain") &&
		    !strv_has(known, preset->name))
			strv_add_new(names, preset->name);
}

static void survey_dir(struct survey *survey, struct strv *children, struct project *project,
		       const char *dir)
{
	AUTO_DIR DIR *listing = opendir(dir);

	note_toolchains(path_same(dir, project->repo.root) ? &survey->at_root : &survey->below,
			&survey->at_root, &project->presets, dir);
	for (struct dirent *entry; (entry = dir_next(listing));) {
		AUTO_FREE char *path = path_join(dir, entry->d_name);

		if (is_env_file(entry->d_name))
			note_secret(survey, &project->repo, path);
		else if (*entry->d_name != '.' && !text_among(entry->d_name, OTHERS_CODE) &&
			 children->len < SURVEY_MAX_DIRS && dir_entry_is_dir(listing, entry))
			strv_take(children, mem_take(&path));
	}
}

/* Looks at the top levels of the worktree. It overwrites the presets' `detected`. */
static void survey_worktree(struct survey *survey, struct project *project)
{
	AUTO_STRV struct strv dirs = { 0 };
	size_t next = 0;

	strv_add(&dirs, project->repo.root);
	for (int depth = 0; depth <= SURVEY_MAX_DEPTH; depth++)
		for (size_t end = dirs.len; next < end; next++)
			survey_dir(survey, &dirs, project, dirs.items[next]);
	strv_sort(&survey->below);
	strv_sort(&survey->secrets);
}

static void add_remotes(struct buf *text, const struct repo *repo)
{
	AUTO_STRV struct strv hosts = { 0 };

	for (size_t i = 0; i < repo->remotes.len; i++) {
		AUTO_URL struct url url = { 0 };

		if (remote_parse(&url, repo->remotes.items[i].url) &&
		    !url.host[strspn(url.host, PLAIN_NAME ":")])
			strv_add_new(&hosts, url.host);
	}
	AUTO_FREE char *listed = strv_join(&hosts, ", ");
	buf_addf(text, "%-30s # the hosts of the git remotes%s%s\n", "# remotes = yes",
		 hosts.len ? ": " : "", listed);
}

static void add_registries(struct buf *text, const struct survey *survey)
{
	AUTO_FREE char *at_root = strv_join(&survey->at_root, ", ");
	AUTO_FREE char *below = strv_join(&survey->below, ", ");
	AUTO_FREE char *line =
		*below ? xasprintf("registries = auto, %s", below) : xstrdup("# registries = auto");

	buf_addf(text, "%-30s # auto: those of the top directory's toolchains%s%s\n", line,
		 *at_root ? ": " : "", at_root);
}

/*
 * The rules of the agents' own sandboxes that the policy lacks, as lines of a policy file. Grants
 * are comments: init approves what it writes, and the user has not read them.
 */
static void add_agents_rules(struct buf *text, struct project *project)
{
	struct error reported_later;
	AUTO_POLICY struct policy *policy = policy_load(project, &reported_later);
	AUTO_SETTINGS struct settings missing = { 0 };
	AUTO_STRV struct strv problems = { 0 };
	const char *section = "", *source = "";

	PRESETS_EACH(preset, &project->presets)
		if (policy)
			own_sandbox_missing(&missing, &problems, project, preset, policy);
	STRV_EACH(problem, &problems)
		notice("%s", problem);
	SETTINGS_EACH(rule, &missing, KEY_ANY) {
		AUTO_FREE char *line = setting_text(rule);
		AUTO_FREE char *file = text_escape(rule->source);
		bool restricts = keys_trust(rule->key, rule->value) == TRUST_RESTRICTION;

		if (strcmp(source, rule->source) != 0) {
			buf_addf(text, "\n# From %s, whose sandbox projbox turns off.\n", file);
			section = "";
		}
		if (strcmp(section, keys[rule->key].section) != 0)
			buf_addf(text, "[%s]\n", keys[rule->key].section);
		buf_addf(text, "%s%s\n", restricts ? "" : "# ", line);
		source = rule->source;
		section = keys[rule->key].section;
	}
}

static char *compose(const struct options *options, struct error *err)
{
	AUTO_PROJECT struct project project = { 0 };
	AUTO(survey_release) struct survey survey = { 0 };
	struct buf text = { 0 };

	if (project_open(&project, options, err) < 0)
		return NULL;
	survey_worktree(&survey, &project);
	for (const char *line = embedded_text("templates/starter.ini"); *line;) {
		size_t len = strcspn(line, "\n") + 1;

		if (text_after(line, "#@remotes"))
			add_remotes(&text, &project.repo);
		else if (text_after(line, "#@registries"))
			add_registries(&text, &survey);
		else if (!text_after(line, "#@hide"))
			buf_add(&text, line, len);
		else if (!survey.secrets.len)
			buf_adds(&text, "# hide = .env, **/*.secret\n");
		else
			STRV_EACH(secret, &survey.secrets)
				buf_addf(&text, "hide = %s\n", secret);
		line += len;
	}
	return buf_detach(&text);
}

/* A temporary name would be a stray file after a crash, and a rename could overwrite. */
static int create(const char *path, const char *text, struct error *err)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

	if (fd >= 0 && fd_write_all(fd, text, strlen(text)) == 0)
		return 0;
	error_errno(err, "cannot write %s", path);
	if (fd >= 0)
		unlink(path);
	return -1;
}

/*
 * Approves the text that was written, not what the checkout now proposes: the user has not seen
 * what .npmrc or .gitmodules ask for. What held before goes on holding.
 */
static int approve(const struct project *project, const char *text, struct error *err)
{
	AUTO_SETTINGS struct settings proposal = { 0 };
	AUTO_SETTINGS struct settings before = { 0 };
	AUTO_SETTINGS struct settings approval = { 0 };

	if (trust_read_proposal(&proposal, project, err) < 0 ||
	    trust_read_approval(&before, project, err) < 0)
		return -1;
	SETTINGS_EACH(setting, &before, KEY_ANY)
		if (keys_trust(setting->key, setting->value) != TRUST_GRANT ||
		    settings_find(&proposal, setting->key, setting->value))
			settings_copy(&approval, setting);
	if (parse_policy(&approval, text, strlen(text), POLICY_FILE, LAYER_REPO, err) < 0)
		return -1;
	return trust_approve(project, &approval, err);
}

static int write_policy(struct project *project, struct error *err)
{
	static const char grants[] = "any grants among them are comments: remove the # from those "
				     "that you want, deny the others, then run: projbox trust";
	AUTO_BUF struct buf rules = { 0 };

	add_agents_rules(&rules, project);
	if (file_exists(project->policy_file)) {
		notice(POLICY_FILE " is here already, and stays as it is");
		if (rules.len)
			notice("it lacks these rules of an agent's own sandbox; %s", grants);
		fputs(buf_str(&rules), stdout);
		return 0;
	}
	AUTO_FREE char *starter = compose(project->options, err);
	AUTO_FREE char *text = starter ? xasprintf("%s%s", starter, buf_str(&rules)) : NULL;
	if (!text || create(project->policy_file, text, err) < 0 || approve(project, text, err) < 0)
		return -1;
	notice("wrote and approved " POLICY_FILE "; read it, then commit it");
	if (rules.len)
		notice("it ends with the rules of an agent's own sandbox; %s", grants);
	notice("in their own clone, each teammate runs 'projbox trust' and 'projbox hook install'");
	return 0;
}

static int mention_waiting(struct project *project, struct error *err)
{
	AUTO_POLICY struct policy *policy = policy_load(project, err);

	if (!policy)
		return -1;
	SETTINGS_EACH(setting, &policy->waiting.added, KEY_ANY) {
		AUTO_FREE char *line = setting_text(setting);

		notice("not approved: %s (%s)", line, setting->source);
	}
	SETTINGS_EACH(setting, &policy->waiting.removed, KEY_ANY) {
		AUTO_FREE char *line = setting_text(setting);

		notice("still holds from an earlier " POLICY_FILE ": %s", line);
	}
	if (policy_is_waiting(policy))
		notice("to review and change that, run: projbox trust");
	return 0;
}

int command_init(const struct options *options, char **args)
{
	const struct options plain = { 0 };
	AUTO_PROJECT struct project project = { 0 };
	struct error err;

	(void)options;
	if (args_only_switches(args, NULL, "init", &err) < 0 ||
	    args_require_outside("init", &err) < 0 || project_open(&project, &plain, &err) < 0 ||
	    write_policy(&project, &err) < 0 ||
	    hook_install(&project.repo, &project.state, &err) < 0 ||
	    mention_waiting(&project, &err) < 0)
		return error_print(&err);
	return 0;
}
