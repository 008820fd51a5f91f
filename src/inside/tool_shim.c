/* All that needs the checkout is done here, inside: the branch, the commits, a file, a filter. */
#include "inside/shims.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "inside/control_client.h"
#include "repo/remote.h"
#include "verdict/call.h"

#define ARGS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* The first line that git prints, or NULL. The caller frees it. */
static char *ask_git(const char *const *args)
{
	AUTO_BUF struct buf said = { 0 };

	return shim_run(args, NULL, &said) || !said.len
		       ? NULL
		       : xstrndup(said.data, strcspn(said.data, "\n"));
}

/* The branch that a symbolic ref names, below the prefix, or NULL. */
static char *branch_of(const char *ref, const char *prefix)
{
	AUTO_FREE char *name = ask_git(ARGS("git", "symbolic-ref", "--quiet", ref));

	return name ? xstrdup(text_after(name, prefix)) : NULL;
}

/* A key of git's config with a name in the middle, such as a branch's. */
static char *setting_of(const char *section, const char *name, const char *last)
{
	AUTO_FREE char *key = xasprintf("%s.%s.%s", section, name, last);

	return ask_git(ARGS("git", "config", "--get", key));
}

static char *url_of(const char *remote)
{
	AUTO_FREE char *known = remote ? setting_of("remote", remote, "url") : NULL;

	return known ? ask_git(ARGS("git", "remote", "get-url", "--", remote)) : NULL;
}

/*
 * The repository that the tool would choose in this directory, or NULL. `gh repo set-default` and
 * glab record "base" for a remote's own, and otherwise its name, after which glab puts that word.
 */
static char *default_repository(const char *tool, const char *own)
{
	AUTO_FREE char *pattern = xasprintf("^remote\\..*\\.%s-resolved(-base)?$", tool);
	AUTO_FREE char *line = ask_git(
		ARGS("git", "config", "--get-regexp", pattern, "^(base|base:.*|[^:]*/.*)$"));
	char *choice = line;

	if (!line) {
		AUTO_FREE char *dir = ask_git(ARGS("git", "rev-parse", "--git-common-dir"));
		AUTO_FREE char *real = dir ? realpath(dir, NULL) : NULL;

		/*
		 * In the run's own repository, the supervisor knows which remotes are the
		 * tool's.
		 */
		if (!real || !strcmp(real, own))
			return NULL;
		char *upstream = url_of("upstream");
		return upstream ? upstream : url_of("origin");
	}
	char *key = strsep(&choice, " ");
	*strrchr(key, '.') = '\0';
	if (!choice || !strcmp(choice, "base"))
		return url_of(key + strlen("remote."));
	return xstrdup(text_after(choice, "base:") ? choice + strlen("base:") : choice);
}

/* The branch that is checked out, as OWNER:BRANCH if it is pushed to another remote than origin. */
static char *pushed_branch(void)
{
	AUTO_FREE char *branch = branch_of("HEAD", "refs/heads/");
	AUTO_FREE char *ref = branch ? xasprintf("refs/heads/%s", branch) : NULL;
	AUTO_FREE char *remote =
		ref ? ask_git(ARGS("git", "for-each-ref", "--format=%(push:remotename)", ref))
		    : NULL;
	AUTO_FREE char *address =
		remote && !text_among(remote, "origin upstream") ? url_of(remote) : NULL;
	AUTO_URL struct url url = { 0 };

	if (!address || !remote_parse(&url, address))
		return mem_take(&branch);
	const char *path = url.path + strspn(url.path, "/");
	return xasprintf("%.*s:%s", (int)strcspn(path, "/"), path, branch);
}

static char *default_of(enum call_type type)
{
	if (type == CALL_HEAD || type == CALL_PULL)
		return pushed_branch();
	if (type != CALL_BASE)
		return branch_of("HEAD", "refs/heads/");
	char *upstreams = branch_of("refs/remotes/upstream/HEAD", "refs/remotes/upstream/");
	return upstreams ? upstreams
			 : branch_of("refs/remotes/origin/HEAD", "refs/remotes/origin/");
}

/* Takes the value. An option that was given outright stays. */
static void set_default(struct call *call, const char *name, char *value)
{
	CALL_EACH(item, call)
		if (item->value && !strcmp(item->name, name)) {
			free(value);
			return;
		}
	*ARRAY_PUSH(call->items, call->len) =
		(struct call_item){ xstrdup(name), CALL_TEXT, value, NULL };
}

/* The branch that the pull request is for, without its owner, or NULL. */
static const char *head_of(const struct call *call)
{
	CALL_EACH(item, call)
		if (item->type == CALL_HEAD && item->value)
			return strchr(item->value, ':') ? strchr(item->value, ':') + 1
							: item->value;
	return NULL;
}

/* One commit gives its own subject and body. Several give the branch's name and their subjects. */
static int fill(struct call *call, const struct strv *targets, struct error *err)
{
	const char *branch = head_of(call);

	/* The supervisor says that there is no branch. */
	if (!branch || targets->len != 2)
		return 0;
	AUTO_FREE char *ref = xasprintf("refs/heads/%s", branch);
	AUTO_FREE char *own = xasprintf("--exclude=*/%s", branch);
	AUTO_BUF struct buf subjects = { 0 }, body = { 0 };
	/* It may have been pushed under another name than it has here. */
	const char *tip = shim_run(ARGS("git", "show-ref", "--quiet", "--verify", ref), NULL, NULL)
				  ? "HEAD"
				  : ref;

	shim_run(ARGS("git", "log", "--reverse", "--no-show-signature", "--format=- %s", tip,
		      "--not", own, "--remotes", "--"),
		 NULL, &subjects);
	if (!subjects.len) {
		error_set(err, "%s has no commits of its own to take a title from", branch);
		return error_hint(err, "give %s and %s", targets->items[0], targets->items[1]);
	}
	if (strchr(text_trim(subjects.data), '\n')) {
		set_default(call, targets->items[0], text_replace(branch, "-", " "));
		set_default(call, targets->items[1], xstrdup(subjects.data));
		return 0;
	}
	shim_run(ARGS("git", "log", "-1", "--no-show-signature", "--format=%b", tip, "--"), NULL,
		 &body);
	set_default(call, targets->items[0], text_trim(xstrdup(subjects.data + 1)));
	set_default(call, targets->items[1], text_trim(xstrdup(buf_str(&body))));
	return 0;
}

static int take_default(struct call_item *item, struct error *err)
{
	item->value = default_of(item->type);
	if (!item->value || (item->type != CALL_PULL && item->type != CALL_OWN_PULL) ||
	    text_number(item->value + (strspn(item->value, "#!") > 0), INT32_MAX) < 0)
		return 0;
	error_set(err, "the branch's name, %s, would be read as a pull request's number",
		  item->value);
	return error_hint(err, "give the number of the branch's pull request");
}

/* Adds what the tool would read from git's config: the repository, and a branch's own base. */
static void add_choices(struct call *call, const char *tool, const char *own)
{
	AUTO_FREE char *key = xasprintf("%s-merge-base", tool);
	char *base = head_of(call) ? setting_of("branch", head_of(call), key) : NULL;

	if (base)
		set_default(call, "--base", base);
	CALL_EACH(item, call)
		if (item->value &&
		    (item->type == CALL_REPOSITORY || (!*item->name && strstr(item->value, "://"))))
			return;
	char *repository = default_repository(tool, own);
	if (repository)
		set_default(call, "--repo", repository);
}

/* A jq program could read the tool's environment, so it is taken out, to be run inside. */
static int resolve(struct call *call, char **filter, struct error *err)
{
	for (size_t i = 0; i < call->len; i++) {
		struct call_item *item = &call->items[i];
		AUTO_FREE char *value = item->type >= CALL_FILE ? mem_take(&item->value) : NULL;
		AUTO_STRV struct strv targets = { 0 };
		AUTO_BUF struct buf text = { 0 };

		strv_split(&targets, item->targets ? item->targets : "", ":");
		if (item->type == CALL_JQ) {
			mem_replace(filter, mem_take(&value));
		} else if (item->type == CALL_FILE && targets.len) {
			if (shim_read(&text, value, err) < 0)
				return -1;
			set_default(call, targets.items[0], xstrdup(buf_str(&text)));
		} else if (item->type < CALL_FILE && !item->value && take_default(item, err) < 0) {
			return -1;
		}
	}
	for (size_t i = 0; i < call->len; i++) {
		AUTO_STRV struct strv targets = { 0 };

		if (call->items[i].type != CALL_FILL)
			continue;
		strv_split(&targets, call->items[i].targets, ":");
		if (fill(call, &targets, err) < 0)
			return -1;
	}
	return 0;
}

/* The tool inside has no login, and can do no harm. */
static bool only_asks_for_help(char *const *args)
{
	for (size_t i = 0; i < 3 && args[i]; i++)
		if (!strcmp(args[i], "--help") || !strcmp(args[i], "-h"))
			return true;
	return !*args || text_among(*args, "help version --version completion");
}

/* The tools also take --repo before or between the two words of a subcommand. */
static void put_subcommand_first(struct strv *ordered, char *const *args)
{
	AUTO_STRV struct strv early = { 0 };

	for (; *args && ordered->len < 2; args++) {
		bool is_repo = text_after(*args, "-R") || text_after(*args, "--repo");

		strv_add(is_repo ? &early : ordered, *args);
		if (is_repo && text_among(*args, "-R --repo") && args[1])
			strv_add(&early, *++args);
	}
	strv_add_all(ordered, strv_items(&early));
	strv_add_all(ordered, (const char *const *)args);
}

/* As gh does, it sorts keys, and prints null as an empty line, which scripts test for. */
static int run_filter(const char *filter, const struct buf *output)
{
	AUTO_FREE char *program = xasprintf("(%s\n) | if . == null then \"\" else . end", filter);

	return shim_run(ARGS("jq", "-rcS", program), output, NULL);
}

int tool_shim_main(char *const *args)
{
	AUTO_STRV struct strv lines = { 0 }, ordered = { 0 }, words = { 0 };
	AUTO_CALL struct call call = { 0 };
	AUTO_BUF struct buf output = { 0 };
	AUTO_FREE char *filter = NULL;
	struct error err;

	if (!args[0] || !args[1] || !args[2] || !args[3]) {
		notice("--tool is what runs in place of gh or glab inside a sandbox");
		return EXIT_PROJBOX;
	}
	const char *real = args[1];
	char *const *given = args + 4;
	if (only_asks_for_help(given))
		return program_exec(real, given);

	/* Standard input can be read only once, and the real tool may yet need it. */
	strv_split(&lines, args[2], ";");
	strv_add(&words, args[0]);
	put_subcommand_first(&ordered, given);
	AUTO_JSON json_t *answer = control_ask("lend pulls", &err);
	bool is_lent = !strcmp(json_text(answer, "verdict"), "allow");
	if (call_parse(&call, &lines, strv_items(&ordered), &err) < 0) {
		/*
		 * Lending would not help with this call, so the supervisor is not asked to offer
		 * it.
		 */
		if (!is_lent) {
			notice("%s has no login inside, and this call cannot be lent: %s", args[0],
			       err.text);
			return program_exec(real, given);
		}
		strv_add_all(&words, strv_items(&ordered));
	} else if (is_lent && resolve(&call, &filter, &err) < 0) {
		return error_print(&err);
	} else {
		CALL_EACH(item, &call)
			if (!is_lent && item->type >= CALL_FILE)
				mem_replace(&item->value, NULL);
			else if (!is_lent && !item->value)
				item->value = default_of(item->type);
		if (is_lent)
			add_choices(&call, args[0], args[3]);
		strv_release(&call.fixed);
		call_format(&words, &call);
	}
	int status = control_lent_command(LENT_TOOL, &words, &output, &err);
	if (status < 0)
		return error_print(&err);
	if (status == LENT_REFUSED)
		return program_exec(real, given);
	if (!filter || !*filter || !output.len)
		return fd_write_all(STDOUT_FILENO, output.data, output.len) < 0 ? 1 : status;
	int filtered = run_filter(filter, &output);
	return filtered ? filtered : status;
}
