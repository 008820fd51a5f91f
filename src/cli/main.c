#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/embedded.h"
#include "base/path.h"
#include "base/program.h"
#include "base/text.h"
#include "checkout/main.h"
#include "cli/commands.h"
#include "cli/wrap.h"
#include "inside/probe.h"
#include "inside/shims.h"
#include "monitor/lend/lend.h"
#include "policy/project.h"
#include "repo/discover.h"
#include "report/summary.h"
#include "run/run.h"
#include "sandbox/sandbox.h"

#define HELP embedded_text("templates/help.txt")
#define EXIT_NOT_FOUND 127
#define POLICY_OPTIONS                                                                             \
	"--allow --deny --read --write --local --agent --trust --clone --nested --pass --lend"

static const struct subcommand {
	const char *name;
	int (*run)(struct invocation *call, struct error *err);
	const char *options; /* those that may come before its name */
	int max_words;	     /* see args_parse() */
	bool works_inside;   /* the others read or change the user's own state */
} subcommands[] = {
	{ "init", command_init, "", .max_words = 0 },
	{ "trust", command_trust, "--write", .max_words = 0 },
	{ "allow", command_allow, "", .max_words = ARGS_UNPARSED },
	{ "deny", command_deny, "", .max_words = ARGS_UNPARSED },
	{ "policy", command_policy, POLICY_OPTIONS, .max_words = ARGS_COMMAND,
	  .works_inside = true },
	{ "why", command_why, POLICY_OPTIONS, .max_words = INT_MAX, .works_inside = true },
	{ "log", command_log, "", .max_words = 1 },
	{ "runs", command_runs, "", .max_words = 0 },
	{ "clones", command_clones, "", .max_words = INT_MAX },
	{ "changes", command_changes, "--clone", .max_words = INT_MAX },
	{ "undo", command_undo, "--clone", .max_words = INT_MAX },
	{ "forget", command_forget, "", .max_words = 0 },
	{ "wrap", command_wrap, "", .max_words = INT_MAX },
	{ "hook", command_hook, "", .max_words = 1 },
	{ "profile", command_profile, POLICY_OPTIONS, .max_words = ARGS_COMMAND },
	{ "doctor", command_doctor, POLICY_OPTIONS, .max_words = 0 },
};

/* These are run by a sandbox or a shell's completion, and are not for users. */
static const struct {
	const char *option;
	int (*run)(char *const *args);
} shims[] = { { "--ssh", ssh_shim_main },
	      { "--browse", browse_shim_main },
	      { "--checkpoint", checkpoint_shim_main },
	      { "--clipboard", clipboard_shim_main },
	      { "--sign", sign_shim_main },
	      { "--tool", tool_shim_main },
	      { "--complete", complete_main },
	      { PROBE_OPTION, probe_main } };

struct command_line {
	struct options options;
	struct strv given; /* the options' names */
	bool literal;	   /* "--" came before the command */
};

/* The options that come before the command. */
static const struct option_row {
	const char *name, *value;
	enum key_id key; /* the policy key that it stands for, or KEY_COUNT */
} rows[] = {
	{ "--allow", "HOST", KEY_ALLOW },   { "--deny", "HOST", KEY_DENY },
	{ "--write", "PATH", KEY_WRITE },   { "--local", "PORT", KEY_LOCAL },
	{ "--agent", "PRESET", KEY_COUNT }, { "--trust", NULL, KEY_COUNT },
	{ "--auto", NULL, KEY_COUNT },	    { "--quiet", NULL, KEY_COUNT },
	{ "--explain", NULL, KEY_COUNT },   { "--read", "PATH", KEY_READ },
	{ "--clone", NULL, KEY_COUNT },	    { "--nested", NULL, KEY_NESTED },
	{ "--pass", "NAME", KEY_PASS },	    { "--lend", "WHAT", KEY_LEND_SIGNING },
	{ "--strict", NULL, KEY_COUNT },    { "--report", "FILE", KEY_COUNT },
	{ "--acp", NULL, KEY_COUNT },
};

static const struct option_row *find_row(const char *word, struct error *err)
{
	AUTO_FREE char *name = xstrndup(word, strcspn(word, "="));

	for (size_t i = 0; i < ARRAY_LEN(rows); i++)
		if (!strcmp(name, rows[i].name))
			return &rows[i];
	error_set(err, "unknown option %s", name);
	error_hint(err, "see 'projbox --help'; the command's own options go after its name");
	for (size_t i = 0; i < ARRAY_LEN(rows); i++)
		if (text_resembles(name, rows[i].name))
			error_hint(err, "did you mean %s?", rows[i].name);
	return NULL;
}

/* Unlike a path in a policy file, one on the command line starts at the working directory. */
static int add_setting(struct options *options, const struct option_row *row, const char *value,
		       struct error *err)
{
	AUTO_STRV struct strv items = { 0 };
	AUTO_FREE char *cwd = getcwd(NULL, 0);

	if (row->key == KEY_WRITE || row->key == KEY_READ)
		strv_take(&items, *value == '~' || !cwd ? xstrdup(value) : path_join(cwd, value));
	else
		strv_split(&items, value, ", ");
	if (!items.len)
		strv_add(&items, value);
	STRV_EACH(item, &items) {
		bool is_loan = lend_is_key(row->key);
		int key = is_loan ? lend_find_key(item, err) : (int)row->key;

		if (key < 0 ||
		    settings_add(&options->settings, (enum key_id)key, is_loan ? "yes" : item,
				 row->name, LAYER_OPTIONS, err) < 0)
			return error_at(err, row->name);
	}
	return 0;
}

static int apply(struct options *options, const struct option_row *row, const char *value,
		 struct error *err)
{
	if (!strcmp(row->name, "--clone")) {
		options->clone = value ? value : "";
		return value && !*value ? error_set(err, "--clone= lacks its name") : 0;
	}
	if (!row->value && value)
		return error_set(err, "%s takes no value", row->name);
	if (row->value && (!value || !*value || *value == '-')) {
		error_set(err, "%s needs a value", row->name);
		return error_hint(err, "write: %s %s", row->name, row->value);
	}
	if (row->key != KEY_COUNT)
		return add_setting(options, row, value ? value : "yes", err);
	if (value)
		*(strcmp(row->name, "--report") ? &options->agent : &options->report) = value;
	return 0;
}

static bool options_is_help(const char *word)
{
	return !strcmp(word, "--help") || !strcmp(word, "-h");
}

/* Sets options.command to the first other word. --help and --version count as such words. */
static int options_parse(struct command_line *line, char **args, struct error *err)
{
	while (*args && **args == '-' && !options_is_help(*args) &&
	       strcmp(*args, "--version") != 0) {
		const char *word = *args++, *value = strchr(word, '=');

		line->literal = !strcmp(word, "--");
		if (line->literal)
			break;
		const struct option_row *row = find_row(word, err);
		if (value)
			value++;
		else if (row && row->value && *args)
			value = *args++;
		if (!row || apply(&line->options, row, value, err) < 0)
			return -1;
		strv_add_new(&line->given, row->name);
	}
	line->options.trust = strv_has(&line->given, "--trust");
	line->options.automatic = strv_has(&line->given, "--auto");
	line->options.quiet = strv_has(&line->given, "--quiet");
	line->options.explains = strv_has(&line->given, "--explain");
	line->options.strict = strv_has(&line->given, "--strict");
	line->options.acp = strv_has(&line->given, "--acp");
	line->options.command = args;
	if (*args)
		return 0;
	error_set(err, "there is no command to run");
	return error_hint(err, "name one after the options, as in: projbox claude");
}

static const struct subcommand *find_subcommand(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(subcommands); i++)
		if (!strcmp(name, subcommands[i].name))
			return &subcommands[i];
	return NULL;
}

/* Its lines of the help, which the caller frees. It accepts the switches that they name. */
static char *usage_of(const struct subcommand *command)
{
	const char *start = strstr(HELP, "\nSubcommands:"), *end;
	AUTO_FREE char *lead = xasprintf("\n  %s", command->name);

	start = strstr(start, lead) + strlen("\n  ");
	for (end = strchr(start, '\n'); text_after(end, "\n   ");)
		end = strchr(end + 1, '\n');
	return xstrndup(start, (size_t)(end - start));
}

/* Otherwise the next file opened would become, say, standard error. */
static void fill_closed_streams(void)
{
	for (int fd = 0; fd <= 2; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			_exit(EXIT_PROJBOX);
}

/* A NULL topic is projbox as a whole. */
static int print_help(const char *topic, struct error *err)
{
	const struct subcommand *command = topic ? find_subcommand(topic) : NULL;

	if (command) {
		AUTO_FREE char *usage = usage_of(command);

		printf("Usage: projbox %s\n", usage);
		if (*command->options)
			printf("Options that may come before '%s': %s\n", topic, command->options);
		return 0;
	}
	if (!topic || !strcmp(topic, "help") || options_is_help(topic)) {
		fputs(HELP, stdout);
		return 0;
	}
	error_set(err, "there is no subcommand '%s'", topic);
	return error_hint(
		err, "'projbox help' lists them; to run a program named help, put -- before it");
}

static int check_options(const struct subcommand *command, const struct strv *given,
			 struct error *err)
{
	STRV_EACH(name, given) {
		/* Every command accepts --quiet, which may come from a shell alias. */
		if (!strcmp(name, "--quiet"))
			continue;
		if (!text_among(name, command->options)) {
			error_set(err, "%s has no effect on '%s'", name, command->name);
			return error_hint(
				err, "leave it out; to run a program named %s, put -- before it",
				command->name);
		}
		if (sandbox_is_inside()) {
			error_set(err, "%s has no effect inside a sandbox", name);
			return error_hint(err, "leave it out, to ask about the running policy");
		}
	}
	return 0;
}

static int run_subcommand(const struct subcommand *command, struct command_line *line,
			  struct error *err)
{
	struct invocation call = { command->name, &line->options,
				   .words = (char **)line->options.command + 1,
				   .leading = command->options };
	const char *clone = line->options.clone;
	AUTO_FREE char *text = usage_of(command);
	AUTO_STRV struct strv usage = { 0 };

	for (char **word = call.words; *word && strcmp(*word, "--") != 0; word++)
		if (options_is_help(*word))
			return print_help(command->name, err);
	strv_split(&usage, text, " []|\n");
	STRV_EACH(word, &usage)
		if (*word == '-')
			strv_add_new(&call.known, word);
	if (check_options(command, &line->given, err) < 0 ||
	    args_parse(&call, command->max_words, err) < 0)
		return -1;
	/* These look into a copy that exists, whereas a launch can make one. */
	if (clone && !*clone && text_among(command->name, "changes undo")) {
		error_set(err, "before '%s', --clone needs the name of a copy", command->name);
		return error_hint(err,
				  "write: projbox --clone=NAME %s; for the names: projbox clones",
				  command->name);
	}
	if (!command->works_inside && sandbox_is_inside()) {
		error_set(err, "'%s' does not work inside a sandbox", command->name);
		return error_hint(err, "ask the user to run it in a terminal outside");
	}
	line->options.command = NULL;
	spawner_start(&checkout_program);
	return command->run(&call, err);
}

/* Returns whether the command is no program, but looks like a subcommand or a copy's name. */
static bool suggest_subcommand(char *const *command, const char *clone)
{
	AUTO_FREE char *meant = text_among(*command, "status list") ? xstrdup("runs") : NULL;
	AUTO_STRV struct strv env = { 0 };

	for (size_t i = 0; !meant && i < ARRAY_LEN(subcommands); i++)
		if (text_resembles(*command, subcommands[i].name))
			meant = xstrdup(subcommands[i].name);
	if (text_among(*command, "run exec start") && command[1])
		mem_replace(&meant, xasprintf("%s%s", command[1], command[2] ? " ..." : ""));
	else if (clone && !*clone && command[1])
		mem_replace(&meant, xasprintf("--clone=%s %s", *command, command[1]));
	env_set(&env, "PATH", getenv("PATH"));
	AUTO_FREE char *found = meant ? program_find(*command, &env, &(struct strv){ 0 }) : NULL;
	if (!meant || found || strchr(*command, '/'))
		return false;
	notice("%s: command not found", *command);
	notice("hint: did you mean 'projbox %s'? If it is a program that only the sandbox has, put "
	       "-- before it",
	       meant);
	return true;
}

/* The command may well have such an option itself, so this is only a hint. */
static void suggest_order(char *const *command)
{
	for (char *const *word = command + 1; *word && !strchr(*command, '/'); word++)
		if (text_among(*word, "--auto --clone --nested") && wrap_is_link(*command))
			notice("hint: projbox's own options go first, as in: projbox %s %s", *word,
			       *command);
}

static int run_program(struct command_line *line, char **command, struct error *err)
{
	if (!line->literal && suggest_subcommand(command, line->options.clone))
		return EXIT_NOT_FOUND;
	/* The launch waits longest for libgit2, so that starts first. */
	if (!sandbox_is_inside() && discover_start(err) < 0)
		return -1;
	if (!line->literal)
		suggest_order(command);
	if (wrap_prepare(&line->options, command, err) < 0)
		return -1;
	spawner_start(&checkout_program);
	return run_confined(&line->options);
}

/* All of the arguments are the agent's. */
static int run_wrapped(char **argv, struct error *err)
{
	static struct command_line line = { .literal = true };
	static struct strv whole;

	strv_add_all(&whole, (const char *[]){ "projbox", "--", path_base(*argv), NULL });
	strv_add_all(&whole, (const char *const *)argv + 1);
	line.options = (struct options){ .is_wrapped = true,
					 .for_macos = sandbox_platform == PLATFORM_MACOS,
					 .command = argv,
					 .argv = whole.items };
	return run_program(&line, argv, err);
}

static int dispatch(char **args, struct error *err)
{
	static struct command_line line;

	if (!*args) {
		fputs(HELP, stderr);
		return EXIT_PROJBOX;
	}
	for (size_t i = 0; i < ARRAY_LEN(shims); i++)
		if (!strcmp(*args, shims[i].option))
			return shims[i].run(args + 1);
	line.options.argv = args - 1;
	line.options.for_macos = sandbox_platform == PLATFORM_MACOS;
	if (options_parse(&line, args, err) < 0) {
		summary_remove_stale(args);
		return -1;
	}
	if (line.literal)
		return run_program(&line, (char **)line.options.command, err);

	const char *word = line.options.command[0];
	if (!strcmp(word, "--version"))
		return puts("projbox " PROJBOX_VERSION) < 0;
	if (options_is_help(word))
		return print_help(NULL, err);
	if (!strcmp(word, "help"))
		return print_help(line.options.command[1], err);
	const struct subcommand *command = find_subcommand(word);
	return command ? run_subcommand(command, &line, err)
		       : run_program(&line, (char **)line.options.command, err);
}

int main(int argc, char **argv)
{
	struct error err = { 0 };

	fill_closed_streams();
	int status = argc > 0 && wrap_is_link(*argv) ? run_wrapped(argv, &err)
						     : dispatch(argv + (argc > 0), &err);
	if (status < 0)
		status = error_print(&err);
	if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE) {
		notice("cannot write the output: %s", strerror(errno));
		status = EXIT_PROJBOX;
	}
	spawner_stop();
	/* exit() would wait for libuv's threads, one of which may hang in a look-up. */
	_exit(status);
}
