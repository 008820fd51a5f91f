#include "policy/seed/ssh_alias.h"

#include <glob.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>

#include "base/glob.h"
#include "base/program.h"
#include "base/text.h"

#define MAX_CONFIG_FILES 1024

static const char *shell_command(const struct project *project)
{
	const char *command = env_value("GIT_SSH_COMMAND");

	if (!command)
		command = project->ssh_command;
	return command ? command : gitconfig_get_users(&project->repo.config, "core.sshcommand");
}

/* ssh looks in the account's home, whatever HOME says; projbox goes by HOME throughout. */
static void add_own_config(struct strv *argv, const char *home)
{
	AUTO_FREE char *config = path_join(home, ".ssh/config");
	const struct passwd *user = file_exists(config) ? getpwuid(getuid()) : NULL;
	AUTO_FREE char *accounts = user ? path_real(user->pw_dir) : NULL;

	if (accounts && !path_same(accounts, home))
		strv_add_all(argv, (const char *[]){ "-F", config, NULL });
}

int ssh_command(struct strv *argv, const struct project *project, struct error *err)
{
	const char *command = shell_command(project), *name = env_value("GIT_SSH");

	if (command) {
		if (program_check_shell(command, project->repo.home, &project->writable.roots,
					err) < 0)
			return error_at(err, "your ssh command");
		strv_add_all(argv, (const char *[]){ "/bin/sh", "-c", NULL });
		strv_take(argv, xasprintf("%s \"$@\"", command));
		strv_add(argv, "ssh");
		return 0;
	}
	const char *path = project_tool(project, name ? name : "ssh");
	if (!path) {
		error_set(err, "cannot find %s outside the checkout", name ? name : "ssh");
		return error_hint(err, "install OpenSSH's client, or use an https remote");
	}
	strv_add(argv, path);
	if (!name)
		add_own_config(argv, project->repo.home);
	return 0;
}

void ssh_add_destination(struct strv *argv, const struct url *url)
{
	if (url->has_port) {
		strv_add(argv, "-p");
		strv_take(argv, xasprintf("%d", url->port));
	}
	strv_add(argv, "--");
	strv_take(argv, url->user ? xasprintf("%s@%s", url->user, url->host) : xstrdup(url->host));
}

/* `named` gets the files that a line names, and the directory in which an Include looks. */
static void read_line(struct strv *files, struct strv *named, const char *line, const char *home,
		      const char *dir)
{
	AUTO_STRV struct strv words = { 0 };

	strv_split(&words, line, " \t=\"'");
	for (size_t i = 1; i < words.len; i++) {
		AUTO_FREE char *spelt = text_replace(words.items[i], "%d", home);
		AUTO_FREE char *path = path_expand(spelt, home, dir);
		glob_t found = { 0 };
		const char *rest;

		if (!text_among(words.items[0], "include")) {
			if (named && strchr("~/", *spelt) && file_exists(path) &&
			    !file_is_dir(path))
				strv_add(named, path);
			continue;
		}
		if (named && glob_has_magic(path))
			strv_take(named, glob_split(path, &rest));
		glob(path, glob_has_magic(path) ? 0 : GLOB_NOCHECK, NULL, &found);
		for (size_t j = 0; j < found.gl_pathc && files->len < MAX_CONFIG_FILES; j++)
			strv_add_new(files, found.gl_pathv[j]);
		globfree(&found);
	}
}

void ssh_add_included(struct strv *files, struct strv *named, const char *home, const char *dir)
{
	for (size_t i = 0; i < files->len; i++) {
		AUTO_BUF struct buf text = { 0 };
		AUTO_STRV struct strv lines = { 0 };

		file_read(&text, files->items[i], MIB, IGNORE_ERROR);
		strv_split(&lines, buf_str(&text), "\n");
		STRV_EACH(line, &lines)
			if (*line != '#')
				read_line(files, named, line, home, dir);
	}
}

void ssh_list_config(struct strv *files, struct strv *named, const struct project *project)
{
	AUTO_STRV struct strv words = { 0 };
	const char *home = project->repo.home;
	AUTO_FREE char *dir = path_join(home, ".ssh");

	strv_take(files, path_join(home, ".ssh/config"));
	strv_add(files, "/etc/ssh/ssh_config");
	strv_split(&words, shell_command(project) ? shell_command(project) : "", " \t\"'");
	for (size_t i = 1; i < words.len; i++)
		if (!strcmp(words.items[i - 1], "-F"))
			strv_take(files, path_expand(words.items[i], home, "/"));
	ssh_add_included(files, named, home, dir);
}

int ssh_resolve(struct target *target, const struct project *project, const struct url *url,
		struct error *err)
{
	AUTO_STRV struct strv argv = { 0 };
	AUTO_STRV struct strv files = { 0 };
	AUTO_STRV struct strv lines = { 0 };
	const char *host = url->host;
	int port = url->port;

	/* ssh puts both names into ProxyCommand and Match exec, which a shell runs. */
	if (target_from_url(target, url, err) < 0)
		return -1;
	if (url->user && (*url->user == '-' || strpbrk(url->user, " \t\r\n'\"`$\\;&<>|(){}*?#~!")))
		return error_set(err, "'%s' is not a user name for ssh", url->user);
	if (ssh_command(&argv, project, err) < 0)
		return 0;
	strv_add(&argv, "-G");
	ssh_add_destination(&argv, url);
	ssh_list_config(&files, NULL, project);
	AUTO_FREE char *answer = project_ask_tool(project, &argv, &files);
	strv_split(&lines, answer, "\n");
	STRV_EACH(line, &lines) {
		if (text_after(line, "hostname "))
			host = text_after(line, "hostname ");
		else if (text_after(line, "port "))
			port = (int)text_number(text_after(line, "port "), 65535);
	}
	return target_set(target, host, strlen(host), port, err);
}
