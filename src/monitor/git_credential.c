/* Asking the user's git credential helper, outside the sandbox and without any prompt. */

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os.h"
#include "base/program.h"
#include "base/text.h"
#include "monitor/state.h"

#define CREDENTIAL_TIMEOUT_MS 20000
#define LINGER_MS 2000

/* One for each remote. A command runs at a time, so that a stale token is gone before the next. */
struct helper {
	struct helper *next;
	struct monitor *monitor;
	char *remote;
	struct subprocess *process;
	char *credential; /* what `fill` printed last, until the server rejects it */
	bool is_approved, was_rejected;
	bool must_reject, must_fill, is_filling;
};

bool credential_is_one_line(const char *text)
{
	for (; *text; text++)
		if ((unsigned char)*text < ' ' || *text == '\x7f')
			return false;
	return true;
}

/*
 * From "/", git matches no includeIf, so it is handed the user's settings as they hold in the
 * checkout. Apple's git has a helper in a file of its own, which emptying the list would lose.
 */
static int pass_config(struct gitconfig *settings, const struct project *project, struct error *err)
{
	bool emptied = os_is_macos;

	GITCONFIG_EACH(entry, &project->repo.config) {
		if (entry->local || !text_after(entry->key, "credential."))
			continue;
		if (text_ends(entry->key, ".helper")) {
			if (program_check_shell(entry->value + (*entry->value == '!'),
						project->repo.home, &project->writable.roots,
						err) < 0)
				return error_at(err, "your credential helper");
			if (!emptied)
				gitconfig_add(settings, "credential.helper", "");
			emptied = true;
		}
		gitconfig_add(settings, entry->key, entry->value);
	}
	gitconfig_add(settings, "credential.interactive", "false");
	return 0;
}

static int credential_question(struct buf *input, const struct url *url, struct error *err)
{
	AUTO_FREE char *host = url_authority(url->host, url->port);
	AUTO_FREE char *path = text_percent_decode(url->path + strspn(url->path, "/"));

	if (!credential_is_one_line(path) || (url->user && !credential_is_one_line(url->user)))
		return error_set(err, "the remote's URL holds a control character");

	/* Helpers file a credential under the URL as git spells it. */
	if (!url->has_port)
		*strrchr(host, ':') = '\0';
	buf_addf(input, "capability[]=authtype\nprotocol=%s\nhost=%s\npath=%.*s\n", url->scheme,
		 host, (int)strlen(path) - text_ends(path, "/"), path);
	if (url->user)
		buf_addf(input, "username=%s\n", url->user);
	return 0;
}

char *credential_answer(const char *output)
{
	AUTO_STRV struct strv fields = { 0 };

	for (size_t len; *output; output += len + (output[len] == '\n')) {
		len = strcspn(output, "\n");
		strv_take(&fields, xstrndup(output, len));
	}
	const char *scheme = env_get(&fields, "authtype"), *token = env_get(&fields, "credential");
	const char *user = env_get(&fields, "username"), *password = env_get(&fields, "password");
	if (scheme && token && credential_is_one_line(scheme) && credential_is_one_line(token))
		return xasprintf("%s %s", scheme, token);
	return user && password ? url_basic_auth(user, password) : NULL;
}

/* The Authorization value that the remote's own URL holds, which the caller frees, or NULL. */
static char *credential_in_url(const struct lent *lent)
{
	AUTO_URL struct url shown = { 0 };

	/* A user name that redaction removed from the remote's name is a token. */
	if (lent->url.password || (lent->url.user && url_parse(&shown, lent->name) && !shown.user))
		return url_basic_auth(lent->url.user, lent->url.password);
	return NULL;
}

static void answer(struct monitor *monitor, const char *remote, const char *authorization,
		   const char *problem, long long expiry)
{
	link_send(&monitor->link,
		  MESSAGE(ANSWER_CREDENTIAL, .numbers = { expiry > 0 ? (uint64_t)expiry : 0 },
			  TEXTS(remote, authorization, problem)));
}

static struct helper *find_helper(const struct monitor *monitor, const char *remote)
{
	struct helper *helper = monitor->helpers;

	while (helper && strcmp(helper->remote, remote) != 0)
		helper = helper->next;
	return helper;
}

static void advance(struct helper *helper);

static void on_helper_ended(void *context, int status, const struct buf *output)
{
	struct helper *helper = context;
	AUTO_FREE char *authorization = status ? NULL : credential_answer(buf_str(output));
	const char *expiry = strstr(buf_str(output), "\npassword_expiry_utc=");
	const char *problem = "no credential helper of yours has one without a prompt";

	if (helper->was_rejected)
		problem = "did not accept your credential, which was then erased";
	if (status == SUBPROCESS_TIMED_OUT)
		problem = "your credential helper did not answer in 20 seconds";
	if (helper->is_filling) {
		mem_replace(&helper->credential, authorization ? xstrdup(buf_str(output)) : NULL);
		helper->is_filling = helper->is_approved = false;
		answer(helper->monitor, helper->remote, authorization, problem,
		       expiry ? strtoll(strchr(expiry, '=') + 1, NULL, 10) : 0);
	}
	subprocess_free(helper->process);
	helper->process = NULL;
	advance(helper);
}

struct subprocess *credential_start_git(const struct monitor *monitor, const char *const *args,
					const struct gitconfig *settings,
					struct subprocess_options options, struct error *err)
{
	const struct project *project = monitor->config.project;
	const char *git = project_tool(project, "git");
	AUTO_STRV struct strv argv = { 0 }, env = { 0 };
	AUTO_BUF struct buf parameters = { 0 };

	if (!git) {
		error_set(err, "cannot find git outside the checkout");
		error_hint(err, "install git, or add its directory to PATH");
		return NULL;
	}
	strv_add(&argv, git);
	strv_add_all(&argv, args);
	strv_add_all(&env, strv_items(options.env));
	env_set(&env, "GIT_TERMINAL_PROMPT", "0");
	env_set(&env, "GIT_ASKPASS", "");
	env_set(&env, "GCM_INTERACTIVE", "never");
	/* In the environment, since other users can read a command line. */
	GITCONFIG_EACH(entry, settings) {
		AUTO_FREE char *plain = xasprintf("%s=%s", entry->key, entry->value);
		AUTO_FREE char *quoted = text_replace(plain, "'", "'\\''");

		buf_addf(&parameters, "%s'%s'", parameters.len ? " " : "", quoted);
	}
	env_set(&env, "GIT_CONFIG_PARAMETERS", parameters.data);
	options.argv = &argv;
	options.env = &env;
	return subprocess_start(monitor->config.loop, &options, err);
}

static int run(struct helper *helper, const char *action, const char *text, struct error *err)
{
	const struct project *project = helper->monitor->config.project;
	const char *args[] = { "credential", action, NULL };
	AUTO_GITCONFIG struct gitconfig settings = { 0 };
	AUTO_CLOSE int input = os_anonymous_file();
	struct subprocess_options options = { .env = &project->tool_env,
					      { input, SUBPROCESS_CAPTURE, SUBPROCESS_NULL },
					      CREDENTIAL_TIMEOUT_MS,
					      on_helper_ended,
					      helper };

	if (input < 0 || pwrite(input, text, strlen(text), 0) < 0)
		return error_errno(err, "cannot ask your credential helper");
	if (pass_config(&settings, project, err) == 0)
		helper->process =
			credential_start_git(helper->monitor, args, &settings, options, err);
	return helper->process ? 0 : -1;
}

static void advance(struct helper *helper)
{
	const struct lent *lent = policy_find_lent(monitor_policy(helper->monitor), helper->remote);
	AUTO_BUF struct buf question = { 0 };
	struct error err = { .text = "yours is not lent to that repository" };

	if (!helper->process && helper->must_reject && helper->credential) {
		AUTO_FREE char *stale = mem_take(&helper->credential);

		helper->must_reject = false;
		run(helper, "reject", stale, IGNORE_ERROR);
	}
	if (helper->process || !helper->must_fill)
		return;
	helper->must_fill = false;
	helper->is_filling = lent && credential_question(&question, &lent->url, &err) == 0 &&
			     run(helper, "fill", buf_str(&question), &err) == 0;
	if (!helper->is_filling)
		answer(helper->monitor, helper->remote, NULL, err.text, 0);
}

void credential_used(struct monitor *monitor, const struct message *request)
{
	struct helper *helper = find_helper(monitor, request->texts[0]);

	if (!helper || !helper->credential || helper->is_filling)
		return;
	if (!request->numbers[0]) {
		helper->must_reject = helper->was_rejected = true;
		advance(helper);
	} else if (!helper->is_approved && !helper->process) {
		helper->is_approved = true;
		run(helper, "approve", helper->credential, IGNORE_ERROR);
	}
}

char *credential_current(const struct monitor *monitor, const struct lent *lent)
{
	const struct helper *helper = find_helper(monitor, lent->name);

	return helper && helper->credential ? credential_answer(helper->credential)
					    : credential_in_url(lent);
}

void credential_request(struct monitor *monitor, const struct message *request)
{
	const char *remote = request->texts[0];
	const struct lent *lent = policy_find_lent(monitor_policy(monitor), remote);
	struct helper *helper = find_helper(monitor, remote);

	if (!lent || !text_among(lent->url.scheme, "https http")) {
		answer(monitor, remote, NULL, "yours is not lent to that repository", 0);
		return;
	}
	struct verdict verdict = decide_host(monitor->config.judge, &lent->target);
	if (verdict_refuses(&verdict)) {
		answer(monitor, remote, NULL, "yours is not lent while its host is refused", 0);
		return;
	}
	AUTO_FREE char *in_url = credential_in_url(lent);
	if (in_url) {
		answer(monitor, remote, in_url, NULL, 0);
		return;
	}
	if (!helper) {
		helper = xcalloc(1, sizeof(*helper));
		*helper = (struct helper){ .next = monitor->helpers,
					   .monitor = monitor,
					   .remote = xstrdup(remote) };
		monitor->helpers = helper;
	}
	helper->must_fill = !helper->is_filling;
	advance(helper);
}

/* A helper that is killed while it stores a refreshed token may lose it, so it gets a moment. */
void credential_cancel_all(struct monitor *monitor)
{
	for (struct helper *helper; (helper = monitor->helpers); free(helper)) {
		monitor->helpers = helper->next;
		if (helper->process && !helper->is_filling)
			subprocess_linger(helper->process, LINGER_MS);
		subprocess_free(helper->process);
		free(helper->credential);
		free(helper->remote);
	}
}
