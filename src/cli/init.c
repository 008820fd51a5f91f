#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "agent/own_sandbox.h"
#include "base/embedded.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/hook/hook.h"
#include "policy/config/parse.h"
#include "policy/seed/offers.h"
#include "repo/reader.h"

#define PLAIN_NAME TEXT_ALPHANUMERIC "._-+@/"

struct survey {
	struct presets presets; /* with those that it finds `detected` */
	struct strv automatic;	/* the toolchains that a launch at the top finds */
	struct strv below;	/* the others */
	struct strv secrets;	/* relative to the root */
};

/*
 * git takes a blank file that it tracks for emptied, and a submodule's index is not read. A name
 * comes from the checkout, and must not be able to write a line of its own.
 */
static void note_secret(struct survey *survey, const struct repo *repo, const char *path)
{
	const char *name = path_below(path, repo->root);
	AUTO_FREE char *real = path_real(path);

	if (file_is_dir(path) || reader_is_tracked(repo, path) || reader_is_tracked(repo, real))
		return;
	if (!name[strspn(name, PLAIN_NAME)] && !repo_is_in_checkout(real, repo->root))
		strv_add(&survey->secrets, name);
	else
		notice("'%s' may hold secrets; to hide it, add a pattern for it to [files] blank",
		       name);
}

static void note_toolchains(struct strv *names, const struct strv *known,
			    const struct presets *presets)
{
	PRESETS_EACH(preset, presets)
		if (preset->detected && preset_is(preset, "toolchain") &&
		    !strv_has(known, preset->name))
			strv_add(names, preset->name);
}

/* Looks at the top levels of the worktree. */
static int survey_worktree(struct survey *survey, const struct project *project, struct error *err)
{
	const struct repo *repo = &project->repo;
	const struct strv top = { (char *[]){ repo->root, NULL }, 1 };
	AUTO_STRV struct strv dirs = { 0 }, env_files = { 0 };

	if (presets_load(&survey->presets, project->state.config_dir, project->options->for_macos,
			 err) < 0 ||
	    markers_detect(&survey->presets, repo, &top, true, err) < 0)
		return -1;
	note_toolchains(&survey->automatic, &survey->below, &survey->presets);
	if (reader_survey(repo, &dirs, &env_files, err) < 0 ||
	    markers_detect(&survey->presets, repo, &dirs, false, err) < 0)
		return -1;
	note_toolchains(&survey->below, &survey->automatic, &survey->presets);
	STRV_EACH(file, &env_files)
		note_secret(survey, repo, file);
	strv_sort(&survey->below);
	strv_sort(&survey->secrets);
	return 0;
}

static void add_starter(struct buf *text, const struct repo *repo, const struct survey *survey)
{
	AUTO_FREE char *found = strv_join(&survey->automatic, ", ");
	AUTO_FREE char *below = strv_join(&survey->below, ", ");
	AUTO_FREE char *line =
		*below ? xasprintf("registries = auto, %s", below) : xstrdup("# registries = auto");
	AUTO_FREE char *registries =
		xasprintf("%-30s # auto: those of the toolchains at the top or in git%s%s", line,
			  *found ? ": " : "", found);
	AUTO_BUF struct buf remotes = { 0 }, blank = { 0 };
	AUTO_STRV struct strv hosts = { 0 };

	for (size_t i = 0; i < repo->remotes.len; i++) {
		AUTO_URL struct url url = { 0 };

		if (remote_parse(&url, repo->remotes.items[i].url) &&
		    !url.host[strspn(url.host, PLAIN_NAME ":")] && strv_add_new(&hosts, url.host))
			buf_addf(&remotes, "%s %s", remotes.len ? "," : ":", url.host);
	}
	STRV_EACH(secret, &survey->secrets)
		buf_addf(&blank, "# blank = %s\n", secret);
	AUTO_FREE char *filled =
		text_fill(embedded_text("templates/starter.ini"), "@REMOTES@", buf_str(&remotes),
			  "#@registries", registries, "#@blank\n",
			  blank.len ? blank.data : "# blank = .env\n", NULL);

	buf_adds(text, filled);
}

/* Grants are comments: init approves what it writes, and the user has not read them. */
static void add_lines(struct buf *text, const struct settings *lines, const char *reason)
{
	const char *section = "", *source = "";

	SETTINGS_EACH(rule, lines, KEY_ANY) {
		AUTO_FREE char *file = text_escape(rule->source);
		bool restricts = keys_trust(rule->key, rule->value) == TRUST_RESTRICTION;

		if (strcmp(source, rule->source) != 0) {
			buf_addf(text, "\n# From %s, %s.\n", file, reason);
			section = "";
		}
		if (strcmp(section, keys[rule->key].section) != 0)
			buf_addf(text, "[%s]\n", keys[rule->key].section);
		buf_addf(text, "%s%s\n", restricts ? "" : "# ", rule->text);
		source = rule->source;
		section = keys[rule->key].section;
	}
}

/* The rules of the agents' own sandboxes that the policy lacks, as lines of a policy file. */
static void add_agents_rules(struct buf *text, const struct project *project,
			     const struct policy *policy)
{
	AUTO_SETTINGS struct settings missing = { 0 };
	AUTO_STRV struct strv problems = { 0 };

	PRESETS_EACH(preset, &project->presets)
		own_sandbox_missing(&missing, &problems, project, preset, policy);
	STRV_EACH(problem, &problems)
		notice("%s", problem);
	add_lines(text, &missing, "whose sandbox projbox turns off");
}

/* The same for the downloads from shared hosts. `names` gets the toolchains that need them. */
static void add_offers(struct buf *text, struct strv *names, const struct presets *presets,
		       const struct policy *policy)
{
	if (settings_find(&policy->settings, KEY_REGISTRIES, "none"))
		return;
	PRESETS_EACH(preset, presets) {
		AUTO_SETTINGS struct settings missing = { 0 };

		if (preset->detected)
			offers_missing(&missing, preset, policy);
		if (missing.len)
			strv_add(names, preset->name);
		add_lines(text, &missing,
			  "for downloads from a shared host. Take all these lines or none");
	}
}

/* A new file gets it on any system, for the teammates who have a Mac. Returns whether it did. */
static bool add_dev_loopback(struct buf *text, const struct presets *presets,
			     const struct policy *policy)
{
	PRESETS_EACH(preset, presets) {
		if (!preset->detected || !settings_last(&preset->settings, KEY_DEV_PORT) ||
		    settings_last(&policy->settings, KEY_LOOPBACK))
			continue;
		buf_adds(text,
			 "\n# On macOS, this lets tests reach the dev server: it opens the usual "
			 "ports that are free at launch.\n[macos]\n# loopback = dev\n");
		return true;
	}
	return false;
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
static int approve(const struct project *project, const struct settings *lines, struct error *err)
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
	settings_copy_all(&approval, lines);
	return trust_approve(project, &approval, err);
}

static int write_new(const struct project *project, const char *text, struct error *err)
{
	AUTO_SETTINGS struct settings lines = { 0 };

	if (parse_policy(&lines, text, strlen(text), POLICY_FILE, LAYER_REPO, err) < 0 ||
	    create(project->policy_file, text, err) < 0 || approve(project, &lines, err) < 0)
		return -1;
	notice("wrote and approved " POLICY_FILE "; read it, then commit it. %s",
	       lines.len ? "Its rules are:" : "It has only examples, and no rule.");
	SETTINGS_EACH(setting, &lines, KEY_ANY)
		if (setting->key != KEY_REGISTRIES || strcmp(setting->value, "auto") != 0)
			notice("  [%s] %s%s", keys[setting->key].section, setting->text,
			       setting->key == KEY_REGISTRIES
				       ? "  (their package hosts are allowed)"
				       : "");
	return 0;
}

static int write_policy(struct project *project, struct error *err)
{
	static const char grants[] = "any grants among them are comments: remove the # from those "
				     "that you want, deny the others, then run: projbox trust";
	/* mention_waiting() reports a fault. */
	AUTO_POLICY struct policy *policy = policy_load(project, IGNORE_ERROR);
	struct survey survey = { 0 };
	AUTO_BUF struct buf text = { 0 }, rules = { 0 };
	AUTO_STRV struct strv offering = { 0 };
	bool is_new = !file_exists(project->policy_file);
	const struct presets *presets = is_new ? &survey.presets : &project->presets;
	if (is_new) {
		if (survey_worktree(&survey, project, err) < 0)
			return -1;
		add_starter(&text, &project->repo, &survey);
	}
	bool offers_loopback = policy && (is_new || project->options->for_macos) &&
			       add_dev_loopback(&text, presets, policy);
	if (policy) {
		add_offers(&text, &offering, presets, policy);
		add_agents_rules(&rules, project, policy);
	}
	buf_adds(&text, buf_str(&rules));
	if (!is_new)
		notice(POLICY_FILE " is here already, and stays as it is");
	else if (write_new(project, buf_str(&text), err) < 0)
		return -1;

	AUTO_FREE char *names = strv_join(&offering, ", ");
	if (*names)
		notice("some downloads of %s come from a host that anyone can publish on, and stay "
		       "refused; to allow their paths alone, %s, then run: projbox trust",
		       names,
		       is_new ? "remove the # from their lines near the end of the file"
			      : "add the lines below without their #");
	if (offers_loopback && project->options->for_macos)
		notice("programs inside cannot reach the dev server; to let them, %s 'loopback = "
		       "dev' below [macos], then run: projbox trust",
		       is_new ? "remove the # from" : "put");
	if (rules.len)
		notice("it %s rules of an agent's own sandbox; %s",
		       is_new ? "ends with the" : "lacks these", grants);
	AUTO_FREE char *secrets = strv_join(&survey.secrets, ", ");
	if (*secrets)
		notice("the agent can read %s; if the app runs without that, remove the # from the "
		       "'blank' lines",
		       secrets);
	strv_release(&survey.secrets);
	if (is_new)
		notice("in their own clone, each teammate runs 'projbox trust' and 'projbox hook "
		       "install'");
	else
		fputs(buf_str(&text), stdout);
	return 0;
}

static int mention_waiting(struct project *project, struct error *err)
{
	AUTO_POLICY struct policy *policy = policy_load(project, err);

	if (!policy)
		return -1;
	SETTINGS_EACH(setting, &policy->waiting.added, KEY_ANY)
		notice("not approved: %s (%s)", setting->text, setting->source);
	SETTINGS_EACH(setting, &policy->waiting.removed, KEY_ANY)
		notice("still holds from an earlier " POLICY_FILE ": %s", setting->text);
	if (policy_is_waiting(policy))
		notice("to review and change that, run: projbox trust");
	return 0;
}

int command_init(struct invocation *call, struct error *err)
{
	const struct options plain = { .for_macos = call->options->for_macos };
	struct project project = { 0 };

	if (project_open(&project, &plain, err) < 0 || write_policy(&project, err) < 0 ||
	    hook_install(&project.repo, &project.state, err) < 0)
		return -1;
	notice("to have plain 'claude' start in a sandbox: projbox wrap claude; to have an "
	       "unsandboxed agent stopped before its first tool call: projbox hook install "
	       "--agents");
	return mention_waiting(&project, err);
}
