#include "monitor/lend/pulls.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/program.h"
#include "base/text.h"
#include "policy/push_rules.h"
#include "policy/pushed_branches.h"
#include "policy/seed/seed.h"
#include "verdict/api_path.h"
#include "verdict/call.h"

/* `pr checks --watch` lasts as long as CI does. */
#define TIMEOUT_MS (60 * 60 * 1000)
#define PATH_CHARS TEXT_ALPHANUMERIC "._-/"

/* A remote, as the forge's web pages and API know it. */
struct repository {
	const struct lent *lent;
	struct target server;
	char *url;
	const char *remote, *path; /* its name in git's config, and the OWNER/NAME in `url` */
};

/* The remotes that a preset's tool serves. */
struct forge {
	const struct project *project;
	const struct preset *preset;
	struct repository *items;
	size_t len;
	const struct repository *base; /* that has the pull requests */
	const struct repository *fork; /* that has the branches */
};

static void forge_release(struct forge *forge)
{
	for (size_t i = 0; i < forge->len; i++)
		free(forge->items[i].url);
	free(forge->items);
}

/* The tool would send its token to any host that it is given, so it must know this one already. */
static bool tool_knows(const struct preset *preset, const struct project *project, const char *host)
{
	AUTO_FREE char *key = xasprintf("%s:", host);

	SETTINGS_EACH(source, &preset->settings, KEY_TOOL_HOSTS) {
		AUTO_STRV struct strv words = { 0 };
		AUTO_BUF struct buf text = { 0 };

		if (!strchr("~/", *source->value)) {
			strv_split(&words, env_value(source->value) ? env_value(source->value) : "",
				   "/");
			if (strv_has(&words, host))
				return true;
			continue;
		}
		AUTO_FREE char *path = project_locate(project, source->value);
		AUTO_FREE char *real = program_resolve_trusted(path, &project->writable.roots);
		if (real && file_read_exact(&text, real, MIB, IGNORE_ERROR) == 0)
			strv_split(&words, buf_str(&text), "\n");
		if (strv_has(&words, key))
			return true;
	}
	return false;
}

static void add_repository(struct forge *forge, const struct lent *lent)
{
	const struct preset *preset = forge->preset;
	bool is_usual = seed_forge_serves(preset, &lent->target);
	const char *host = is_usual ? settings_next(&preset->settings, NULL, KEY_FORGE)->value
				    : lent->target.host;
	int port = strcmp(lent->url.scheme, "https") ? 443 : lent->url.port;
	AUTO_FREE char *authority = port == 443 ? xstrdup(host) : url_authority(host, port);
	AUTO_FREE char *path =
		url_trim_repo_path(xstrdup(lent->url.path + strspn(lent->url.path, "/")));
	struct repository found = { lent, .remote = text_after(lent->source, "remote ") };

	if (!found.remote || !strchr(path, '/') || !text_made_of(path, PATH_CHARS) ||
	    strstr(path, "..") || !(is_usual || tool_knows(preset, forge->project, authority)) ||
	    !target_read(&found.server, host, port))
		return;
	found.url = xasprintf("https://%s/%s", authority, path);
	found.path = found.url + strlen(found.url) - strlen(path);
	*ARRAY_PUSH(forge->items, forge->len) = found;
}

const char *pulls_tool(const struct preset *preset, const struct project *project,
		       const struct policy *policy)
{
	const char *tool = settings_value(&preset->settings, KEY_TOOL);
	AUTO(forge_release) struct forge forge = { project, .preset = preset };

	for (size_t i = 0; tool && i < policy->lent_count; i++)
		add_repository(&forge, &policy->lent[i]);
	return forge.len ? tool : NULL;
}

char *pulls_find_program(const struct project *project, const char *tool)
{
	return program_find(tool, &project->tool_env, &project->writable.roots);
}

void pulls_list_calls(struct strv *lines, const struct preset *preset)
{
	SETTINGS_EACH(line, &preset->settings, KEY_CALL)
		strv_add(lines, line->value);
}

static const struct repository *remote_named(const struct forge *forge, const char *name,
					     const struct repository *otherwise)
{
	for (size_t i = 0; i < forge->len; i++)
		if (!strcmp(forge->items[i].remote, name))
			return &forge->items[i];
	return otherwise;
}

/* A word may be OWNER/NAME, HOST/OWNER/NAME or a URL. */
static bool names_repository(const struct repository *known, const char *word)
{
	const char *spellings[] = { known->url, known->url + strlen("https://"), known->path,
				    known->lent->name };

	for (size_t i = 0; i < ARRAY_LEN(spellings); i++) {
		size_t len = strlen(spellings[i]);

		if (!strncasecmp(word, spellings[i], len) &&
		    (!word[len] || text_among(word + len, ".git /")))
			return true;
	}
	return false;
}

/* The number in the URL of one of a repository's pull requests or issues, or -1. */
static long long number_in(const char *url, const char *repository)
{
	static const char *const pages[] = { "/pull/", "/issues/", "/-/merge_requests/",
					     "/-/issues/", "/-/work_items/" };
	size_t len = strlen(repository);

	for (size_t i = 0; !strncasecmp(url, repository, len) && i < ARRAY_LEN(pages); i++) {
		const char *digits = text_after(url + len, pages[i]);
		AUTO_FREE char *number = digits ? xstrndup(digits, strcspn(digits, "/?#")) : NULL;

		if (number)
			return text_number(number, INT32_MAX);
	}
	return -1;
}

/* Makes the item's repository the base, and leaves only the number of a URL, or else nothing. */
static int take_repository(struct forge *forge, struct call_item *item, bool is_url,
			   struct error *err)
{
	AUTO_STRV struct strv urls = { 0 };

	for (size_t i = 0; i < forge->len; i++) {
		long long number = number_in(item->value, forge->items[i].url);

		if (is_url ? number >= 0 : names_repository(&forge->items[i], item->value)) {
			forge->base = &forge->items[i];
			mem_replace(&item->value, is_url ? xasprintf("%lld", number) : NULL);
			return 0;
		}
		strv_add_new(&urls, forge->items[i].url);
	}
	AUTO_FREE char *list = strv_join(&urls, ", ");
	error_set(err, "'%.200s' is not of this repository's remotes", item->value);
	return error_hint(err, "only these are lent: %s", list);
}

/* Makes the repository of an API path the base. The tool's own placeholders mean the base. */
static int take_api_path(struct forge *forge, struct call_item *item, struct error *err)
{
	const struct settings *preset = &forge->preset->settings;
	const char *pattern = settings_value(preset, KEY_API_ROOT);
	AUTO_STRV struct strv patterns = { 0 };

	SETTINGS_EACH(line, preset, KEY_API)
		strv_add(&patterns, line->value);
	for (size_t i = 0; pattern && i <= forge->len; i++) {
		const struct repository *known = i ? &forge->items[i - 1] : forge->base;
		AUTO_FREE char *encoded = text_replace(known->path, "/", "%2F");
		AUTO_FREE char *root = text_fill(pattern, "${PATH}", known->path, "${ENCODED_PATH}",
						 encoded, NULL);

		SETTINGS_EACH(alias, preset, KEY_API_ALIAS) {
			const char *rest =
				text_after(item->value + (*item->value == '/'), alias->value);

			if (rest && *rest == '/')
				mem_replace(&item->value, xasprintf("%s%s", root, rest));
		}
		char *checked = api_path_check(item->value, root, &patterns, err);
		if (!checked && err->code == ENOENT)
			continue;
		forge->base = known;
		mem_replace(&item->value, checked);
		return checked ? 0 : -1;
	}
	return pattern ? -1 : error_set(err, "the preset has no api_root");
}

/* The branches are on the `origin` of the checkout that has the base. */
static const struct repository *fork_for(const struct forge *forge)
{
	AUTO_FREE char *name =
		xasprintf("origin%s", forge->base->remote + strcspn(forge->base->remote, " "));

	return remote_named(forge, name, forge->base);
}

/* A subcommand that is not lent may have another way to the same end. */
static int add_cure(const struct preset *preset, const char *const *words, struct error *err)
{
	AUTO_FREE char *command =
		*words && words[1] ? xasprintf("%s %s", words[0], words[1]) : NULL;

	SETTINGS_EACH(cure, &preset->settings, KEY_TOOL_CURE) {
		AUTO_FREE char *text = strv_join(&cure->parts->words, " ");

		if (command && !strcmp(command, cure->parts->path))
			error_hint(err, "%s", text);
	}
	return -1;
}

/* Most subcommands take --repo. A line says how its own is told, by naming a variable. */
static void name_repository(struct call *call, const struct repository *base)
{
	AUTO_FREE char *host = xstrndup(base->url + strlen("https://"),
					(size_t)(base->path - base->url) - strlen("https:///"));
	bool is_named = false;

	for (size_t i = 0; i < call->fixed.len; i++) {
		is_named |= strstr(call->fixed.items[i], "${") != NULL;
		mem_replace(&call->fixed.items[i], text_fill(call->fixed.items[i], "${URL}",
							     base->url, "${HOST}", host, NULL));
	}
	if (!is_named)
		strv_take(&call->fixed, xasprintf("--repo=%s", base->url));
}

/* The latest for a branch counts. */
static int find_own(const struct forge *forge, struct call_item *item, struct error *err)
{
	AUTO_STRV struct strv opened = { 0 };

	if (branches_read(&opened, &forge->project->state, BRANCHES_PULLS, forge->base->url, err) <
	    0)
		return -1;
	for (size_t i = opened.len; i-- > 0;) {
		char *branch = opened.items[i];
		const char *number = strsep(&branch, " ");

		if (!strcmp(item->value, number) ||
		    (branch && text_number(item->value, INT32_MAX) < 0 &&
		     !strcmp(item->value, branch))) {
			mem_replace(&item->value, xstrdup(number));
			return 0;
		}
	}
	error_set(err, "no sandbox of this repository opened the pull request '%.200s'",
		  item->value);
	return error_hint(err, "it can be read and commented on; edit it outside the sandbox");
}

/* If the branch is written OWNER:BRANCH, takes that off and returns the owner's remote. */
static const struct repository *take_owner(const struct forge *forge, char **branch)
{
	for (size_t i = 0; i <= forge->len; i++) {
		const struct repository *known = i ? &forge->items[i - 1] : forge->fork;
		size_t len = strcspn(known->path, "/");

		if (!strncasecmp(*branch, known->path, len) && (*branch)[len] == ':') {
			mem_replace(branch, xstrdup(*branch + len + 1));
			return known;
		}
	}
	return forge->fork;
}

/* A branch of a fork is OWNER:BRANCH to gh, and to glab it goes with an option. */
static int settle_branch(struct forge *forge, struct call *call, struct call_item *item,
			 struct error *err)
{
	const char *option = settings_value(&forge->preset->settings, KEY_TOOL_FORK);
	const struct repository *fork = take_owner(forge, &item->value);
	AUTO_FREE char *owner = xstrndup(fork->path, strcspn(fork->path, "/"));
	AUTO_FREE char *ref = xasprintf("refs/heads/%s", item->value);
	if (!push_ref_is_valid(ref) || *item->value == '-') {
		error_set(err, "'%.200s' is no branch of this repository's remotes", item->value);
		return error_hint(err, "give a branch's name, or the pull request's number");
	}
	if (item->type == CALL_HEAD)
		forge->fork = fork;
	if (item->type == CALL_OWN_PULL)
		return find_own(forge, item, err);
	if (!strcmp(fork->url, forge->base->url) ||
	    (item->type != CALL_HEAD && item->type != CALL_PULL))
		return 0;
	if (!option)
		mem_replace(&item->value, xasprintf("%s:%s", owner, item->value));
	else if (item->type == CALL_HEAD)
		strv_take(&call->fixed, xasprintf("%s=%s", option, fork->url));
	return 0;
}

static int settle(struct forge *forge, struct call *call, struct call_item *item, struct error *err)
{
	bool names_number =
		item->type == CALL_ISSUE || item->type == CALL_PULL || item->type == CALL_OWN_PULL;

	if (item->type >= CALL_FILE)
		return error_set(err, "%s must be dealt with inside the sandbox", item->name);
	if (item->type < CALL_BRANCH || item->type == CALL_REPOSITORY)
		return 0;
	if (!item->value && item->type == CALL_BASE) {
		error_set(err, "the checkout does not know the remote's default branch");
		return error_hint(err, "name the branch to merge into with %s", item->name);
	}
	if (!item->value) {
		error_set(err, "no branch is checked out");
		return error_hint(err, "name the branch or the pull request");
	}
	if (names_number && strchr("#!", *item->value) &&
	    text_number(item->value + 1, INT32_MAX) >= 0)
		mem_replace(&item->value, xstrdup(item->value + 1));
	if (names_number && text_number(item->value, INT32_MAX) >= 0)
		return item->type == CALL_OWN_PULL ? find_own(forge, item, err) : 0;
	if (item->type == CALL_ISSUE)
		return error_set(err, "'%.200s' is not an issue's number", item->value);
	return settle_branch(forge, call, item, err);
}

/*
 * The tools ask git for remotes, so they get a repository that has those and nothing else. Without
 * the fork, glab would add it and fetch all of it.
 */
static int set_environment(struct lent_command *lent, const struct forge *forge, struct error *err)
{
	AUTO_FREE char *config = xasprintf("[core]\nrepositoryformatversion = 0\nbare = true\n"
					   "[remote \"origin\"]\nurl = %s.git\n"
					   "[remote \"fork\"]\nurl = %s.git\n",
					   forge->base->url, forge->fork->url);
	const char *files[][2] = { { "config", config },
				   { "HEAD", "ref: refs/heads/none\n" },
				   { "objects/info/packs", "" },
				   { "refs/.keep", "" } };

	for (size_t i = 0; i < ARRAY_LEN(files); i++) {
		AUTO_FREE char *path = lent_command_write(lent, files[i][0], files[i][1], err);

		if (!path)
			return -1;
	}
	env_set(&lent->env, "GIT_DIR", lent->dir);
	SETTINGS_EACH(set, &forge->preset->settings, KEY_TOOL_SET)
		env_set(&lent->env, set->parts->variable,
			*set->parts->text ? set->parts->text : NULL);
	return 0;
}

int pulls_prepare(struct lent_command *lent, const struct project *project,
		  const struct policy *policy, const char *const *words, struct error *err)
{
	AUTO(forge_release) struct forge forge = { .project = project };
	AUTO_STRV struct strv lines = { 0 };
	AUTO_CALL struct call call = { 0 };

	PRESETS_EACH(preset, &project->presets)
		if (!forge.preset && settings_find(&preset->settings, KEY_TOOL, *words))
			forge.preset = preset;
	for (size_t i = 0; forge.preset && i < policy->lent_count; i++)
		add_repository(&forge, &policy->lent[i]);
	if (!forge.len) {
		error_set(err, "no remote that is lent is on a host of that tool");
		return error_hint(err, "outside the sandbox, log the tool in to the remote's host");
	}
	pulls_list_calls(&lines, forge.preset);
	if (call_parse(&call, &lines, words + 1, err) < 0)
		return add_cure(forge.preset, words + 1, err);
	forge.base = remote_named(&forge, "upstream", remote_named(&forge, "origin", forge.items));
	CALL_EACH(item, &call) {
		if (!item->value)
			continue;
		bool is_url = !*item->name && item->type != CALL_API &&
			      item->type != CALL_REPOSITORY && strstr(item->value, "://");
		if ((is_url || item->type == CALL_REPOSITORY) &&
		    take_repository(&forge, item, is_url, err) < 0)
			return -1;
	}
	forge.fork = fork_for(&forge);
	CALL_EACH(item, &call) {
		if (item->type == CALL_API && take_api_path(&forge, item, err) < 0)
			return -1;
		if (item->type == CALL_HEAD && item->value)
			mem_replace(&lent->opens,
				    xstrdup(strchr(item->value, ':') ? strchr(item->value, ':') + 1
								     : item->value));
		if (settle(&forge, &call, item, err) < 0)
			return -1;
	}
	char *program = pulls_find_program(project, *words);
	if (!program) {
		error_set(err, "cannot find %s outside the places that the agent can write",
			  *words);
		return error_hint(err, "install it, and run '%s auth login', outside the sandbox",
				  *words);
	}
	strv_take(&lent->argv, program);
	name_repository(&call, forge.base);
	call_format(&lent->argv, &call);
	lent->timeout_ms = TIMEOUT_MS;
	lent->repository = xstrdup(forge.base->url);
	lent->remote = forge.base->lent->target;
	lent->server = forge.base->server;
	return set_environment(lent, &forge, err);
}

/* Only the last line counts: an earlier one may repeat the title, which the agent chose. */
int pulls_note_opened(const struct lent_command *lent, const struct project *project,
		      const char *output, struct error *err)
{
	AUTO_STRV struct strv lines = { 0 }, opened = { 0 };

	strv_split(&lines, output, "\n");
	const char *last = lines.len ? lines.items[lines.len - 1] : "";
	long long number = number_in(last, lent->repository);
	if (number < 0)
		return error_set(
			err, "%s did not name a pull request of %s, so the agent cannot edit it",
			lent->subject, lent->repository);
	strv_take(&opened, xasprintf("%lld %s", number, lent->opens));
	return branches_change(&project->state, BRANCHES_PULLS, lent->repository, &opened, NULL,
			       err);
}
