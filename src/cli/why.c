#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/output.h"
#include "base/path.h"
#include "base/text.h"
#include "base/url.h"
#include "cli/args.h"
#include "cli/ask.h"
#include "cli/commands.h"
#include "monitor/lend/lend.h"
#include "policy/push_rules.h"
#include "repo/remote.h"
#include "report/events.h"
#include "sandbox/sandbox.h"
#include "verdict/host.h"

/* Inside, the supervisor needs to know which file has that name here. */
static json_t *ask_path(const struct options *options, const char *word, bool write,
			struct error *err)
{
	AUTO_FREE char *home = repo_find_home(err);
	AUTO_FREE char *cwd = getcwd(NULL, 0);
	AUTO_FREE char *path = home ? path_expand(word, home, cwd ? cwd : "/") : NULL;
	AUTO_STRV struct strv links = { 0 };
	AUTO_FREE char *real = path ? path_resolve(path, &links, err) : NULL;
	struct stat st;

	if (!real)
		return NULL;
	AUTO_FREE char *seen =
		sandbox_is_inside()
			? xasprintf("%llu ", lstat(real, &st) ? 0 : (unsigned long long)st.st_ino)
			: xstrdup("");
	/*
	 * The sandbox made this link. Outside, the socket is at the link's path, so ask about that.
	 */
	if (links.len && path_below(real, GRANTED_SOCKETS_DIR))
		mem_replace(&real, xstrdup(links.items[links.len - 1]));
	AUTO_FREE char *question = xasprintf("%s %s%s", write ? "write" : "read", seen, real);
	return ask_policy(options, question, err);
}

static json_t *ask_push(const struct options *options, const char *remote, const char *word,
			struct error *err)
{
	enum push_action action;
	AUTO_FREE char *ref = push_parse_ref(word, &action);

	if (!ref || strchr(remote, ' ')) {
		error_set(err, "'%s' is not a branch of a remote", word);
		error_hint(err, "write [REMOTE] BRANCH, refs/tags/NAME, :BRANCH (to delete) "
				"or " PUSH_OPTIONS);
		return NULL;
	}
	AUTO_FREE char *cwd = getcwd(NULL, 0);
	AUTO_FREE char *question = xasprintf("push %s %s\n%s", word, remote, cwd ? cwd : "/");
	return ask_policy(options, question, err);
}

/* A login and a query decide nothing, and may be secret, so they go no further. */
static json_t *ask_url(const struct options *options, const char *given, const char *word,
		       struct error *err)
{
	AUTO_FREE char *shown = url_redact(word);
	const char *method = *given ? given : "GET";
	AUTO_URL struct url url = { 0 };
	struct target target;

	if (!(strstr(word, "://") ? url_parse : remote_parse)(&url, word) || !url.port) {
		error_set(err, "cannot tell the host and port of '%s'", shown);
		error_hint(err, "write both, as in: postgres://db.example.com:5432");
		return NULL;
	}
	bool is_web = text_among(url.scheme, "http https");
	if (!text_made_of(method, TEXT_CAPITALS) || (*given && !is_web)) {
		error_set(err, "'%s' is not a method for '%s'", method, shown);
		error_hint(err, "for example: projbox why POST https://example.com/upload");
		return NULL;
	}
	if (target_from_url(&target, &url, err) < 0)
		return NULL;
	AUTO_FREE char *authority = url_authority(target.host, target.port);
	AUTO_FREE char *path = text_replace(*url.path == '/' ? url.path : "/", " ", "%20");
	AUTO_FREE char *question = is_web ? xasprintf("request %s %s %.*s", method, authority,
						      (int)strcspn(path, "?#"), path)
					  : xasprintf("host %s", authority);
	return ask_policy(options, question, err);
}

static json_t *ask_host(const struct options *options, const char *word, struct error *err)
{
	struct target target;

	if (target_parse(&target, word, 443, err) < 0) {
		if (!*err->hint)
			error_hint(
				err,
				"give HOST[:PORT], or a path that has a / or starts with . or ~");
		return NULL;
	}
	AUTO_FREE char *authority = url_authority(target.host, target.port);
	AUTO_FREE char *question = xasprintf("host %s", authority);
	return ask_policy(options, question, err);
}

/* As in git@example.com:team/app.git */
static bool is_scp_address(const char *word)
{
	size_t len = strcspn(word, ":/");

	return !strchr(".~", *word) && word[len] == ':' && memchr(word, '@', len);
}

/* `first` is a URL's method or a push's remote, or "". */
static json_t *ask(const struct invocation *call, const char *first, const char *word,
		   struct error *err)
{
	const struct options *options = call->options;
	bool is_path = args_has(call, "--read") || args_has(call, "--write");
	bool is_variable = args_has(call, "--pass");

	if (args_has(call, "--push"))
		return ask_push(options, first, word, err);
	if (args_has(call, "--lend")) {
		AUTO_FREE char *question = xasprintf("lend %s", word);

		return lend_find_key(word, err) < 0 ? NULL : ask_policy(options, question, err);
	}
	if (is_variable && !text_made_of(word, TEXT_WORD)) {
		error_set(err, "'%.*s' is not a variable's name", (int)strcspn(word, "="), word);
		error_hint(err, "write the name alone, without $ or a value");
		return NULL;
	}
	if (strstr(word, "://") || (is_scp_address(word) && !is_path))
		return ask_url(options, first, word, err);
	if (is_path || strchr(word, '/') || *word == '.' || *word == '~')
		return ask_path(options, word, args_has(call, "--write"), err);
	/* Inside, only the supervisor knows of a variable that was withheld. */
	if (text_made_of(word, TEXT_WORD) && (is_variable || getenv(word) || sandbox_is_inside())) {
		AUTO_FREE char *question = xasprintf("variable %s", word);
		json_t *answer = ask_policy(options, question, err);

		if (!answer || is_variable || getenv(word) ||
		    json_is_true(json_object_get(answer, "set")))
			return answer;
		json_decref(answer);
	}
	return ask_host(options, word, err);
}

static char *subject_of(const json_t *answer)
{
	AUTO_FREE char *authority = event_authority(answer);

	if (json_object_get(answer, "variable"))
		return xasprintf("variable %s", json_text(answer, "variable"));
	if (json_object_get(answer, "program"))
		return xasprintf("%s, to start a sandbox or a container",
				 json_text(answer, "program"));
	if (json_object_get(answer, "lend"))
		return xasprintf("lend %s", json_text(answer, "lend"));
	if (json_object_get(answer, "ref"))
		return xasprintf("push to %s: %s %s", json_text(answer, "remote"),
				 json_text(answer, "action"), json_text(answer, "ref"));
	if (json_object_get(answer, "method"))
		return xasprintf("%s %s%s", json_text(answer, "method"), authority,
				 json_text(answer, "path"));
	if (json_object_get(answer, "host"))
		return mem_take(&authority);
	return xasprintf("%s %s", json_text(answer, "access"), json_text(answer, "path"));
}

static void print_answer(const json_t *answer, bool allowed)
{
	AUTO_FREE char *subject = subject_of(answer);

	output_line("%s: %s", allowed ? "allowed" : "denied", subject);
	output_line("  rule:   %s (%s)", json_text(answer, "rule"), json_text(answer, "source"));
	if (*json_text(answer, "remedy"))
		output_line("  remedy: %s", json_text(answer, "remedy"));
	JSON_EACH(note, json_object_get(answer, "notes"))
		output_line("  note:   %s", json_string_value(note));
	ask_print_flag_status(answer);
}

/* The files that happen to exist never change which question is asked. */
static void hint_at_other_meaning(const char *word)
{
	AUTO_FREE char *path = xasprintf("./%s", word);
	AUTO_FREE char *quoted = text_shell_word(path);

	if (file_exists(path))
		notice("hint: '%s' was taken as a host; for the file, run: projbox why %s", word,
		       quoted);
	else if (text_made_of(word, TEXT_CAPITALS "0123456789_"))
		notice("hint: no variable '%s' is exported, so it was taken as a host; for the "
		       "variable, run: projbox why --pass %s",
		       word, word);
}

/* Returns the last word, which is the subject, or NULL. */
static const char *find_subject(const struct invocation *call, struct error *err)
{
	/* Every switch but --json says what kind of thing the subject is. */
	size_t kinds = call->given.len - args_has(call, "--json");
	char **words = call->words;

	if (words[0] && words[1] && (args_has(call, "--push") || strstr(words[1], "://")))
		words++;
	if (words[0] && words[1]) {
		error_set(err, "'why' does not take '%s'", words[1]);
		error_hint(err, "ask about one thing at a time");
	} else if (kinds > 1) {
		error_set(err,
			  "'why' takes only one of --read, --write, --pass, --push and --lend");
	} else if (!words[0] || !*words[0]) {
		error_set(err, "'why' needs a host, a URL, a path, a variable or a branch");
		error_hint(err,
			   "for example: projbox why example.com, projbox why --write ~/notes, "
			   "or projbox why --push main");
	} else {
		return words[0];
	}
	return NULL;
}

int command_why(struct invocation *call, struct error *err)
{
	const char *word = find_subject(call, err);
	AUTO_JSON json_t *answer =
		word ? ask(call, word == *call->words ? "" : *call->words, word, err) : NULL;

	if (!answer)
		return -1;
	bool allowed = !strcmp(json_text(answer, "verdict"), "allow");
	if (args_has(call, "--json"))
		output_json(answer);
	else
		print_answer(answer, allowed);
	fflush(stdout);
	if (!args_has(call, "--push") && json_object_get(answer, "host"))
		hint_at_other_meaning(word);
	return !allowed;
}
