#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/program.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "proxy/proxy.h"
#include "run/run.h"
#include "sandbox/sandbox.h"

static const struct subcommand {
	const char *name, *arguments, *summary;
	int (*run)(const struct options *options, char **args);
} subcommands[] = {
	{ "init", "", "write a starter " POLICY_FILE ", approve it, install the hook",
	  command_init },
	{ "trust", "[--yes] [--revoke]", "review and approve what " POLICY_FILE " loosens",
	  command_trust },
	{ "allow", "HOST...", "allow hosts for this repository, in running sandboxes too",
	  command_allow },
	{ "deny", "HOST...", "deny hosts, and close their open connections", command_deny },
	{ "policy", "[--json] [CMD]", "list every rule with its source", command_policy },
	{ "why", "[--json] [--write] HOST[:PORT]|PATH", "give the verdict, its rule and the remedy",
	  command_why },
	{ "log", "[--json] [--denied] [--follow] [--all]", "show what a run did and was refused",
	  command_log },
	{ "hook", "install [--agents]|uninstall|status",
	  "refuse commits by agents outside a sandbox", command_hook },
	{ "profile", "[CMD]", "print the macOS Seatbelt profile", command_profile },
	{ "doctor", "", "try each promise in a real sandbox", command_doctor },
};

static void print_subcommand(FILE *out, const char *lead, const struct subcommand *command)
{
	fprintf(out, "%s%s%s%s\n      %s\n", lead, command->name, *command->arguments ? " " : "",
		command->arguments, command->summary);
}

static void print_usage(FILE *out)
{
	fputs("Usage: projbox [OPTION]... [--] COMMAND [ARG]...\n\n"
	      "Runs COMMAND so that it can write only this git worktree, and reach only the\n"
	      "hosts that the project needs. For example: projbox claude\n\nOptions:\n",
	      out);
	options_print(out);
	fputs("\nSubcommands:\n", out);
	for (size_t i = 0; i < ARRAY_LEN(subcommands); i++)
		print_subcommand(out, "  ", &subcommands[i]);
	fputs("\nThe exit status is COMMAND's own, or 125 if projbox fails or refuses.\n"
	      "More: man projbox, man agentbox.ini\n",
	      out);
}

/* Otherwise the next file opened would become, say, standard error. */
static void fill_closed_streams(void)
{
	for (int fd = 0; fd <= 2; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			_exit(EXIT_PROJBOX);
}

static bool asks_for_help(const char *word)
{
	return word && (!strcmp(word, "--help") || !strcmp(word, "-h"));
}

static int run_subcommand(const struct subcommand *command, struct options *options)
{
	char **args = (char **)options->command + 1;

	if (asks_for_help(*args)) {
		print_subcommand(stdout, "Usage: projbox ", command);
		return 0;
	}
	options->command = NULL;
	return command->run(options, args);
}

/* The launch goes on, to fail as a shell would. */
static void suggest_subcommand(const char *command)
{
	AUTO_STRV struct strv env = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(subcommands); i++) {
		if (!text_resembles(command, subcommands[i].name) || strchr(command, '/'))
			continue;
		env_set(&env, "PATH", getenv("PATH"));
		AUTO_FREE char *found = program_find(command, &env, &(struct strv){ 0 });
		if (!found)
			notice("hint: did you mean 'projbox %s'?", subcommands[i].name);
	}
}

static int dispatch(char **args)
{
	static struct options options;
	bool literal = false;
	struct error err;

	if (*args && !strcmp(*args, "--ssh"))
		return proxy_client_ssh(args + 1);
	if (*args && !strcmp(*args, "--version"))
		return puts("projbox " PROJBOX_VERSION) < 0;
	if (!*args || asks_for_help(*args) || (!strcmp(*args, "help") && !args[1])) {
		print_usage(*args ? stdout : stderr);
		return *args ? 0 : EXIT_PROJBOX;
	}
	if (options_parse(&options, args, &literal, &err) < 0)
		return error_print(&err);
	for (size_t i = 0; !literal && i < ARRAY_LEN(subcommands); i++)
		if (!strcmp(options.command[0], subcommands[i].name))
			return run_subcommand(&subcommands[i], &options);
	if (sandbox_is_inside()) {
		error_set(&err,
			  "this is already a projbox sandbox, and another cannot start in it");
		error_hint(&err,
			   "run the command as it is; only the user, outside, can widen the rules");
		return error_print(&err);
	}
	if (!literal)
		suggest_subcommand(options.command[0]);
	return run_confined(&options);
}

int main(int argc, char **argv)
{
	fill_closed_streams();
	int status = dispatch(argv + (argc > 0));

	if (fflush(stdout) != 0 && errno != EPIPE) {
		notice("cannot write the output: %s", strerror(errno));
		status = EXIT_PROJBOX;
	}
	/* exit() would wait for libuv's threads, one of which may hang in a look-up. */
	_exit(status);
}
