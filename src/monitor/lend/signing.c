#include "monitor/lend/signing.h"

#include <string.h>

#include "base/program.h"
#include "base/text.h"

/* Time enough to touch a hardware key. */
#define TIMEOUT_MS 60000

/* As for remotes, the repository's own config counts unless a sandbox could have made it. */
static const char *setting(const struct project *project, const char *key)
{
	return (project->nested ? gitconfig_get_users : gitconfig_get)(&project->repo.config, key);
}

const char *signing_format(const struct project *project)
{
	const char *format = setting(project, "gpg.format");

	return format ? format : "openpgp";
}

const char *signing_key(const struct project *project)
{
	return setting(project, "user.signingkey");
}

static const char *identity_part(const struct project *project, const char *variable,
				 const char *name)
{
	AUTO_FREE char *own = xasprintf("committer.%s", name), *usual = xasprintf("user.%s", name);

	if (env_value(variable))
		return env_value(variable);
	return setting(project, own) ? setting(project, own) : setting(project, usual);
}

const char *signing_email(const struct project *project)
{
	return identity_part(project, "GIT_COMMITTER_EMAIL", "email");
}

/* git takes some punctuation off both ends of each part; older versions also a dot. */
static char *without_crud(const char *identity)
{
	struct buf plain = { 0 };

	for (; *identity; identity++)
		if (!strchr(" .,:;\"'\\", *identity))
			buf_addc(&plain, *identity);
	return buf_detach(&plain);
}

static char *check_signer(const struct project *project, const char *signer, struct error *err)
{
	const char *name = identity_part(project, "GIT_COMMITTER_NAME", "name");
	const char *email = signing_email(project);

	if (!name || !email) {
		error_set(err, "your git config does not say who you are");
		error_hint(err,
			   "outside the sandbox, set user.name and user.email, and start again");
		return NULL;
	}
	AUTO_FREE char *own = xasprintf("%s <%s>", name, email);
	AUTO_FREE char *wanted = without_crud(own), *given = without_crud(signer);
	if (!strcmp(wanted, given) && text_ends(signer, strrchr(own, '<')))
		return mem_take(&own);
	error_set(err, "it is in the name of %.200s, and yours is %.200s", signer, own);
	error_hint(err, "commit under that name, or without a signature: git commit --no-gpg-sign");
	return NULL;
}

static int add_program(struct lent_command *lent, const struct project *project, const char *format,
		       struct error *err)
{
	const struct gitconfig *config = &project->repo.config;
	AUTO_FREE char *key = xasprintf("gpg.%s.program", format);
	const char *name = gitconfig_get_users(config, key);
	bool is_ssh = !strcmp(format, "ssh");

	if (!name && !is_ssh)
		name = gitconfig_get_users(config, "gpg.program");
	if (!name)
		name = is_ssh ? "ssh-keygen" : "gpg";
	AUTO_FREE char *spelt =
		*name == '~' ? path_expand(name, project->repo.home, "/") : xstrdup(name);
	char *program = program_find(spelt, &project->tool_env, &project->writable.roots);
	if (!program) {
		error_set(err, "cannot find %s outside the places that the agent can write", name);
		return error_hint(err, "install it, or name it with git config --global %s", key);
	}
	strv_take(&lent->argv, program);
	lent->timeout_ms = TIMEOUT_MS;
	return 0;
}

/* For gpg.ssh.defaultKeyCommand: $1 is that, $2 the file for its key, and the rest signs. */
static const char with_default_key[] =
	"eval \"$1\" | sed -n '1{s/^key:://;p;}' >\"$2\" && shift 2 && exec \"$@\"";

static char *find_ssh_key(struct lent_command *lent, const struct project *project,
			  struct error *err)
{
	const char *key = signing_key(project);
	const char *command =
		gitconfig_get_users(&project->repo.config, "gpg.ssh.defaultkeycommand");
	const struct strv *untrusted = &project->writable.roots;

	if (key && (text_after(key, "key::") || text_after(key, "ssh-")))
		return lent_command_write(lent, "key", key + (*key == 'k' ? strlen("key::") : 0),
					  err);
	if (key) {
		AUTO_FREE char *path = path_expand(key, project->repo.home, project->repo.root);
		AUTO_FREE char *real = program_resolve_trusted(path, untrusted);

		error_set(err, "your signing key %s lies where the agent can write", path);
		error_hint(err, "move it, say to ~/.ssh, and set user.signingKey");
		return real ? mem_take(&path) : NULL;
	}
	if (!command) {
		error_set(err, "your git config names no ssh key to sign with");
		error_hint(err, "outside the sandbox, set user.signingKey, and start again");
		return NULL;
	}
	if (program_check_shell(command, project->repo.home, untrusted, err) < 0) {
		error_at(err, "gpg.ssh.defaultKeyCommand");
		return NULL;
	}
	char *file = path_join(lent->dir, "key");
	strv_add_all(&lent->argv, (const char *[]){ "/bin/sh", "-c", with_default_key, "sh",
						    command, file, NULL });
	return file;
}

/* These are git's own arguments, which other programs than ssh-keygen expect too. */
static int prepare_ssh(struct lent_command *lent, const struct project *project, const char *text,
		       struct error *err)
{
	AUTO_FREE char *file = lent_command_write(lent, "payload", text, err);
	AUTO_FREE char *key = file ? find_ssh_key(lent, project, err) : NULL;

	if (!key || add_program(lent, project, "ssh", err) < 0)
		return -1;
	strv_add_all(&lent->argv,
		     (const char *[]){ "-Y", "sign", "-n", "git", "-f", key, file, NULL });
	env_set(&lent->env, "SSH_ASKPASS_REQUIRE", "never");
	lent->result_file = xasprintf("%s.sig", file);

	bool is_literal = path_below(key, lent->dir);
	if (text_ends(key, ".pub"))
		key[strlen(key) - strlen(".pub")] = '\0';
	AUTO_FREE char *word = text_shell_word(key);
	lent->cure = xasprintf(
		"if the key needs a passphrase, %s outside the sandbox: ssh-add%s%s",
		env_value("SSH_AUTH_SOCK") ? "run" : "start an ssh-agent before projbox, and run",
		is_literal ? "" : " ", is_literal ? "" : word);
	return 0;
}

static int prepare_openpgp(struct lent_command *lent, const struct project *project,
			   const char *text, const char *signer, struct error *err)
{
	const char *key = signing_key(project);
	AUTO_FREE char *word = text_shell_word(key ? key : signer);

	if (add_program(lent, project, "openpgp", err) < 0)
		return -1;
	/* The agent owns the terminal, so nothing may ask for a passphrase there. */
	strv_add_all(&lent->argv,
		     (const char *[]){ "--no-tty", "--pinentry-mode=error", "--status-fd=2",
				       "-bsau", key ? key : signer, NULL });
	buf_adds(&lent->input, text);
	lent->cure = xasprintf("if the key needs a passphrase, run outside the sandbox: "
			       "echo | gpg -su %s >/dev/null",
			       word);
	return 0;
}

int signing_prepare(struct lent_command *lent, const struct project *project,
		    const struct policy *policy, const char *const *words, struct error *err)
{
	AUTO_PAYLOAD struct payload payload = { 0 };
	const char *text = words[0] && !words[1] ? words[0] : "", *format = signing_format(project);

	(void)policy;
	if (payload_parse(&payload, text, err) < 0)
		return -1;
	mem_replace(&lent->subject,
		    xasprintf(payload.is_tag ? "to sign the tag '%.100s' of %s"
					     : "to sign the commit '%.100s' of tree %s",
			      payload.summary, payload.target));
	AUTO_FREE char *signer = check_signer(project, payload.signer, err);
	if (!signer)
		return -1;
	if (!strcmp(format, "ssh"))
		return prepare_ssh(lent, project, text, err);
	if (!strcmp(format, "openpgp"))
		return prepare_openpgp(lent, project, text, signer, err);
	error_set(err, "only ssh and OpenPGP keys are lent, and gpg.format is %.50s", format);
	return error_hint(err, "sign outside the sandbox");
}

int signing_prepare_check(struct lent_command *lent, const struct project *project,
			  const struct policy *policy, const char *const *words, struct error *err)
{
	(void)policy;
	if (!words[0] || !words[1] || words[2] ||
	    !text_after(words[0], "-----BEGIN PGP SIGNATURE-----"))
		return error_set(err, "it is no signature of git's");
	AUTO_FREE char *file = lent_command_write(lent, "signature", words[0], err);
	if (!file || add_program(lent, project, "openpgp", err) < 0)
		return -1;
	/* A signature can name a key server, which would be a way out. */
	strv_add_all(&lent->argv,
		     (const char *[]){ "--no-tty", "--no-auto-key-retrieve", "--keyid-format=long",
				       "--status-fd=1", "--verify", file, "-", NULL });
	buf_adds(&lent->input, words[1]);
	return 0;
}
