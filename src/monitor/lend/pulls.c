#include "monitor/lend/pulls.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/program.h"
#include "base/text.h"
#include "policy/push_rules.h"
#include "policy/pushed_branches.h"
#include "policy/seed/seed.h"
#include "verdict/call.h"

/* `pr checks --watch` lasts as long as CI does. */
#define TIMEOUT_MS (60 * 60 * 1000)
#define PATH_CHARS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/"

/* A remote, as the forge's web pages and API know it. */
struct repository {
	const struct lent *lent;
	struct target server;
	char *path; /* OWNER/NAME */
	char *url;
};

struct repositories {
	struct repository *items;
	size_t len;
};

#define AUTO_REPOSITORIES AUTO(repositories_release)

static void repositories_release(struct repositories *list)
{
	for (size_t i = 0; i < list->len; i++) {
		free(list->items[i].path);
		free(list->items[i].url);
	}
	free(list->items);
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

static void add_repository(struct repositories *list, const struct preset *preset,
			   const struct project *project, const struct lent *lent)
{
	bool is_usual = seed_forge_serves(preset, &lent->target);
	const char *host = is_usual ? settings_next(&preset->settings, NULL, KEY_FORGE)->value
				    : lent->target.host;
	int port = strcmp(lent->url.scheme, "https") ? 443 : lent->url.port;
	AUTO_FREE char *authority = port == 443 ? xstrdup(host) : url_authority(host, port);
	AUTO_FREE char *path =
		url_trim_repo_path(xstrdup(lent->url.path + strspn(lent->url.path, "/")));
	struct repository found = { .lent = lent };

	if (!strchr(path, '/') || path[strspn(path, PATH_CHARS)] || strstr(path, "..") ||
	    !(is_usual || tool_knows(preset, project, authority)) ||
	    !target_read(&found.server, host, port))
		return;
	found.url = xasprintf("https://%s/%s", authority, path);
	found.path = mem_take(&path);
	*ARRAY_PUSH(list->items, list->len) = found;
}

static void list_repositories(struct repositories *list, const struct preset *preset,
			      const struct project *project, const struct policy *policy)
{
	for (size_t i = 0; i < policy->lent_count; i++)
		if (text_after(policy->lent[i].source, "remote "))
			add_repository(list, preset, project, &policy->lent[i]);
}

const char *pulls_tool(const struct preset *preset, const struct project *project,
		       const struct policy *policy)
{
	const char *tool = settings_value(&preset->settings, KEY_TOOL);
	AUTO_REPOSITORIES struct repositories list = { 0 };

	if (tool)
		list_repositories(&list, preset, project, policy);
	return list.len ? tool : NULL;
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

struct request {
	const struct project *project;
	const struct preset *preset;
	const struct repositories *repositories;
	const struct repository *base; /* that has the pull requests */
	const struct repository *fork; /* that has the branches */
};

static const char *remote_name(const struct repository *repository)
{
	return text_after(repository->lent->source, "remote ");
}

static const struct repository *remote_named(const struct repositories *list, const char *name)
{
	for (size_t i = 0; i < list->len; i++)
		if (!strcmp(remote_name(&list->items[i]), name))
			return &list->items[i];
	return NULL;
}

/* A word may be OWNER/NAME, HOST/OWNER/NAME or a URL. `rest` gets what follows a URL's path. */
static const struct repository *repository_in(const struct repositories *list, const char *word,
					      const char **rest)
{
	for (size_t i = 0; i < list->len; i++) {
		const struct repository *known = &list->items[i];
		const char *spellings[] = { known->url, known->url + strlen("https://"),
					    known->path, known->lent->name };

		for (size_t j = 0; j < (rest ? 1 : ARRAY_LEN(spellings)); j++) {
			size_t len = strlen(spellings[j]);

			if (strncasecmp(word, spellings[j], len) != 0 ||
			    (rest ? word[len] != '/'
				  : word[len] && !text_among(word + len, ".git /")))
				continue;
			if (rest)
				*rest = word + len;
			return known;
		}
	}
	return NULL;
}

/* The number in what follows a repository's URL, or -1. */
static long long number_in(const char *rest)
{
	static const char *const pages[] = { "/pull/", "/issues/", "/-/merge_requests/",
					     "/-/issues/", "/-/work_items/" };

	for (size_t i = 0; i < ARRAY_LEN(pages); i++) {
		const char *digits = text_after(rest, pages[i]);
		AUTO_FREE char *number = digits ? xstrndup(digits, strcspn(digits, "/?#")) : NULL;

		if (number)
			return text_number(number, INT32_MAX);
	}
	return -1;
}

static int refuse_repository(const struct request *request, const char *word, struct error *err)
{
	AUTO_STRV struct strv urls = { 0 };

	for (size_t i = 0; i < request->repositories->len; i++)
		strv_add_new(&urls, request->repositories->items[i].url);
	AUTO_FREE char *list = strv_join(&urls, ", ");
	error_set(err, "'%.200s' is not of this repository's remotes", word);
	return error_hint(err, "only these are lent: %s", list);
}

/* The user's choice with `gh repo set-default` comes first. glab records its own likewise. */
static const struct repository *default_base(const struct request *request)
{
	const struct repositories *list = request->repositories;
	const char *tool = settings_value(&request->preset->settings, KEY_TOOL);

	for (size_t i = 0; i < list->len; i++) {
		AUTO_FREE char *key =
			xasprintf("remote.%s.%s-resolved", remote_name(&list->items[i]), tool);
		const char *choice = gitconfig_get(&request->project->repo.config, key);

		if (choice && !strcmp(choice, "base"))
			return &list->items[i];
	}
	return remote_named(list, "upstream") ? remote_named(list, "upstream") : request->fork;
}

/* Sets the base, and leaves no item that names a repository: a URL becomes a number. */
static int choose_repository(struct request *request, struct call *call, struct error *err)
{
	const struct repositories *list = request->repositories;

	request->fork = remote_named(list, "origin") ? remote_named(list, "origin") : list->items;
	request->base = default_base(request);
	CALL_EACH(item, call) {
		bool is_url = !*item->name && item->value && strstr(item->value, "://");
		const char *rest = "";

		if (!item->value || (item->type != CALL_REPOSITORY && !is_url))
			continue;
		request->base = repository_in(list, item->value, is_url ? &rest : NULL);
		if (!request->base || (is_url && number_in(rest) < 0))
			return refuse_repository(request, item->value, err);
		mem_replace(&item->value, is_url ? xasprintf("%lld", number_in(rest)) : NULL);
	}
	return 0;
}

/* The latest for a branch counts. */
static int find_own(const struct request *request, struct call_item *item, struct error *err)
{
	AUTO_STRV struct strv opened = { 0 };

	if (branches_read(&opened, &request->project->state, BRANCHES_PULLS, request->base->url,
			  err) < 0)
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

static char *owner_prefix(const struct repository *repository)
{
	return xasprintf("%.*s:", (int)strcspn(repository->path, "/"), repository->path);
}

/* If the branch is written OWNER:BRANCH, takes that off and returns the owner's remote. */
static const struct repository *take_owner(const struct request *request, char **branch)
{
	for (size_t i = 0; i <= request->repositories->len; i++) {
		const struct repository *known =
			i ? &request->repositories->items[i - 1] : request->fork;
		AUTO_FREE char *owner = owner_prefix(known);

		if (strncasecmp(*branch, owner, strlen(owner)) != 0)
			continue;
		mem_replace(branch, xstrdup(*branch + strlen(owner)));
		return known;
	}
	return request->fork;
}

/* A branch of a fork is OWNER:BRANCH to gh, and to glab it goes with an option. */
static int settle_branch(struct request *request, struct call *call, struct call_item *item,
			 struct error *err)
{
	const char *option = settings_value(&request->preset->settings, KEY_TOOL_FORK);
	const struct repository *fork = take_owner(request, &item->value);
	AUTO_FREE char *owner = owner_prefix(fork);
	AUTO_FREE char *ref = xasprintf("refs/heads/%s", item->value);
	if (!push_ref_is_valid(ref) || *item->value == '-') {
		error_set(err, "'%.200s' is no branch of this repository's remotes", item->value);
		return error_hint(err, "give a branch's name, or the pull request's number");
	}
	if (item->type == CALL_HEAD)
		request->fork = fork;
	if (item->type == CALL_OWN_PULL)
		return find_own(request, item, err);
	if (!strcmp(fork->url, request->base->url) ||
	    (item->type != CALL_HEAD && item->type != CALL_PULL))
		return 0;
	if (!option)
		mem_replace(&item->value, xasprintf("%s%s", owner, item->value));
	else if (item->type == CALL_HEAD)
		strv_take(&call->fixed, xasprintf("%s=%s", option, fork->url));
	return 0;
}

static int settle(struct request *request, struct call *call, struct call_item *item,
		  struct error *err)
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
		return item->type == CALL_OWN_PULL ? find_own(request, item, err) : 0;
	if (item->type == CALL_ISSUE)
		return error_set(err, "'%.200s' is not an issue's number", item->value);
	return settle_branch(request, call, item, err);
}

/*
 * The tools ask git for remotes, so they get a repository that has those and nothing else. Without
 * the fork, glab would add it and fetch all of it.
 */
static int set_environment(struct lent_command *lent, const struct request *request,
			   struct error *err)
{
	AUTO_FREE char *config = xasprintf("[core]\nrepositoryformatversion = 0\nbare = true\n"
					   "[remote \"origin\"]\nurl = %s.git\n"
					   "[remote \"fork\"]\nurl = %s.git\n",
					   request->base->url, request->fork->url);
	const char *files[][2] = { { "config", config },
				   { "HEAD", "ref: refs/heads/none\n" },
				   { "objects/info/packs", "" },
				   { "refs/.keep", "" } };

	for (size_t i = 0; i < ARRAY_LEN(files); i++) {
		AUTO_FREE char *path = lent_command_write(lent, files[i][0], files[i][1], err);

		if (!path)
			return -1;
	}
	strv_add_all(&lent->env, strv_items(&request->project->tool_env));
	env_set(&lent->env, "GIT_DIR", lent->dir);
	SETTINGS_EACH(set, &request->preset->settings, KEY_TOOL_SET)
		env_set(&lent->env, set->parts->variable,
			*set->parts->text ? set->parts->text : NULL);
	return 0;
}

static const struct preset *preset_of(const struct project *project, const char *tool)
{
	PRESETS_EACH(preset, &project->presets)
		if (tool && settings_find(&preset->settings, KEY_TOOL, tool))
			return preset;
	return NULL;
}

int pulls_prepare(struct lent_command *lent, const struct project *project,
		  const struct policy *policy, const char *const *words, struct error *err)
{
	AUTO_REPOSITORIES struct repositories list = { 0 };
	struct request request = { project, preset_of(project, *words), .repositories = &list };
	AUTO_STRV struct strv lines = { 0 };
	AUTO_CALL struct call call = { 0 };

	if (request.preset)
		list_repositories(&list, request.preset, project, policy);
	if (!list.len) {
		error_set(err, "no remote that is lent is on a host of that tool");
		return error_hint(err, "outside the sandbox, log the tool in to the remote's host");
	}
	pulls_list_calls(&lines, request.preset);
	if (call_parse(&call, &lines, words + 1, err) < 0 ||
	    choose_repository(&request, &call, err) < 0)
		return -1;
	CALL_EACH(item, &call) {
		if (item->type == CALL_HEAD && item->value)
			mem_replace(&lent->opens,
				    xstrdup(strchr(item->value, ':') ? strchr(item->value, ':') + 1
								     : item->value));
		if (settle(&request, &call, item, err) < 0)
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
	strv_take(&call.fixed, xasprintf("--repo=%s", request.base->url));
	call_format(&lent->argv, &call);
	lent->timeout_ms = TIMEOUT_MS;
	lent->repository = xstrdup(request.base->url);
	lent->remote = request.base->lent->target;
	lent->server = request.base->server;
	return set_environment(lent, &request, err);
}

/* Only the last line counts: an earlier one may repeat the title, which the agent chose. */
int pulls_note_opened(const struct lent_command *lent, const struct project *project,
		      const char *output, struct error *err)
{
	AUTO_STRV struct strv lines = { 0 }, opened = { 0 };
	size_t len = strlen(lent->repository);

	strv_split(&lines, output, "\n");
	const char *last = lines.len ? lines.items[lines.len - 1] : "";
	long long number = strncasecmp(last, lent->repository, len) ? -1 : number_in(last + len);
	if (number < 0)
		return error_set(
			err, "%s did not name a pull request of %s, so the agent cannot edit it",
			lent->subject, lent->repository);
	strv_take(&opened, xasprintf("%lld %s", number, lent->opens));
	return branches_change(&project->state, BRANCHES_PULLS, lent->repository, &opened, NULL,
			       err);
}
