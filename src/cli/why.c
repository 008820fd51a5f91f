#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "base/url.h"
#include "cli/args.h"
#include "cli/ask.h"
#include "cli/commands.h"
#include "verdict/host.h"

static bool is_path(const char *word, bool write)
{
	return !strstr(word, "://") && (write || strchr(word, '/') || *word == '.' || *word == '~');
}

static char *make_question(const char *word, bool write, struct error *err)
{
	struct target target;

	if (is_path(word, write)) {
		AUTO_FREE char *home = repo_find_home(err);
		AUTO_FREE char *cwd = getcwd(NULL, 0);
		AUTO_FREE char *path = home ? path_expand(word, home, cwd ? cwd : "/") : NULL;
		AUTO_FREE char *real = path ? path_resolve(path, NULL, err) : NULL;

		return real ? xasprintf("%s %s", write ? "write" : "read", real) : NULL;
	}
	if (target_parse(&target, word, 443, err) < 0) {
		if (!*err->hint)
			error_hint(
				err,
				"give HOST[:PORT], or a path that has a / or starts with . or ~");
		return NULL;
	}
	AUTO_FREE char *authority = url_authority(target.host, target.port);
	return xasprintf("host %s", authority);
}

static void print_answer(const json_t *answer, const char *question, bool allowed)
{
	const json_t *note;
	size_t i;

	ask_print("%s: %s", allowed ? "allowed" : "denied",
		  json_object_get(answer, "host") ? question + strlen("host ") : question);
	ask_print("  rule:   %s (%s)", json_text(answer, "rule"), json_text(answer, "source"));
	if (*json_text(answer, "remedy"))
		ask_print("  remedy: %s", json_text(answer, "remedy"));
	json_array_foreach(json_object_get(answer, "notes"), i, note)
		ask_print("  note:   %s", json_string_value(note));
	ask_print_flag_status(answer);
}

int command_why(const struct options *options, char **args)
{
	bool json = false, write = false;
	const struct switch_option switches[] = { { "--json", &json },
						  { "--write", &write },
						  { 0 } };
	struct error err;

	if (!(args = args_switches(args, switches, "why", &err)))
		return error_print(&err);
	if (!*args) {
		error_set(&err, "'why' needs a host or a path");
		error_hint(&err,
			   "for example: projbox why example.com, or projbox why --write ~/notes");
		return error_print(&err);
	}
	if (args_only_switches(args + 1, switches, "why", &err) < 0)
		return error_print(&err);
	AUTO_FREE char *question = make_question(*args, write, &err);
	AUTO_JSON json_t *answer = question ? ask_policy(options, question, &err) : NULL;
	if (!answer)
		return error_print(&err);
	bool allowed = !strcmp(json_text(answer, "verdict"), "allow");
	if (json)
		ask_print_json(answer);
	else
		print_answer(answer, question, allowed);
	fflush(stdout);
	/* The files that happen to exist never change which question is asked. */
	AUTO_FREE char *path = xasprintf("./%s", *args);
	AUTO_FREE char *word = text_shell_word(path);
	if (!is_path(*args, write) && file_exists(path))
		notice("hint: '%s' was taken as a host; for the file, run: projbox why %s", *args,
		       word);
	return !allowed;
}
