/* Opens an agent's login page in the user's browser, or the run's own server if that is lent. */

#include <string.h>

#include "base/os.h"
#include "base/program.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "monitor/lend/lend.h"
#include "monitor/state.h"

#define BURST_MS (5 * 60 * 1000ULL)
#define MAX_OPENED 20
/* An opener may be a shell script, and a browser must read the URL as it is read here. */
#define URL_CHARS TEXT_ALPHANUMERIC "-._~:/?&=%+"
#define NO_LOGIN_PAGE "it is not the agent's login page"
#define NOT_LENT "[lend] browser = no"

char *browser_find_opener(const struct project *project)
{
	const char *named = env_value("BROWSER");
	const struct strv *env = &project->tool_env, *untrusted = &project->writable.roots;

	char *found = named ? program_find(named, env, untrusted) : NULL;
	return found ? found : program_find(os_is_macos ? "open" : "xdg-open", env, untrusted);
}

/* The login's result goes to redirect_uri, so that must be this machine. */
static bool leads_to_loopback(const char *address)
{
	AUTO_URL struct url url = { 0 };

	return !address[strspn(address, URL_CHARS)] && url_parse(&url, address) &&
	       !strcmp(url.scheme, "http") && text_among(url.host, "localhost 127.0.0.1");
}

/* Each parameter that the line names must be there, and with no other value. */
static bool is_login_page(const struct value_parts *page, const char *url)
{
	const char *query = text_after(url, page->path);
	AUTO_STRV struct strv pairs = { 0 };

	if (!query || (*query && *query != '?'))
		return false;
	strv_split(&pairs, query + (*query == '?'), "&");
	for (size_t i = 0; i < pairs.len; i++) {
		mem_replace(&pairs.items[i], text_percent_decode(pairs.items[i]));
		const char *pair = pairs.items[i], *address = text_after(pair, "redirect_uri=");
		size_t name_len = strspn(pair, "abcdefghijklmnopqrstuvwxyz0123456789_");

		if (pair[name_len] != '=' || !strcmp(pair, "prompt=none") ||
		    (address && !leads_to_loopback(address) && !strv_has(&page->words, pair)))
			return false;
		STRV_EACH(fixed, &page->words)
			if (!strncmp(fixed, pair, name_len + 1) && strcmp(fixed, pair) != 0)
				return false;
	}
	STRV_EACH(fixed, &page->words)
		if (!strv_has(&pairs, fixed))
			return false;
	return true;
}

/*
 * A page of the user's own server would be opened with their cookies, so the port must be the
 * run's.
 */
static const char *check_own_page(const struct monitor *monitor, const char *url,
				  const struct target *target, char **opened)
{
	const struct monitor_config *config = &monitor->config;
	const char *authority = strstr(url, "://") + strlen("://");
	AUTO_FREE char *route = text_replace(url, "#", "");

	if (route[strspn(route, URL_CHARS)])
		return "its address has unusual characters";
	if (!lend_is_on(config->judge->policy, KEY_LEND_BROWSER))
		return NOT_LENT;
	int port = config->find_own_server(config->context, target->port);
	if (!port)
		return "no server of the sandbox's own is published on that port";
	*opened = xasprintf("%.*slocalhost:%d%s", (int)(authority - url), url, port,
			    authority + strcspn(authority, "/?#"));
	return config->judge->flag_rules && config->judge->flag_rules->kill
		       ? "the kill switch is on"
		       : NULL;
}

static const char *check_login_page(const struct monitor *monitor, const char *url,
				    const struct target *target)
{
	const struct monitor_config *config = &monitor->config;
	const struct preset *agent = config->project->agent;
	bool listed = false;

	SETTINGS_EACH(page, agent ? &agent->settings : &(struct settings){ 0 }, KEY_LOGIN_PAGE)
		listed = listed || is_login_page(page->parts, url);
	if (!listed || url[strspn(url, URL_CHARS)])
		return NO_LOGIN_PAGE;
	struct judge judge = { .policy = config->judge->policy,
			       .flag_rules = config->judge->flag_rules };
	enum reason reason = decide_host(&judge, target).reason;
	return reason == REASON_DENIED || reason == REASON_KILLED ? "its host is denied" : NULL;
}

/* `opened` gets the address as the user's browser must have it, if that differs. */
static const char *find_objection(const struct monitor *monitor, const char *url, char **opened)
{
	const struct monitor_config *config = &monitor->config;
	struct target target;

	if (!monitor->opener)
		return "this run opens no browser";
	if (!target_read_url(&target, url, "http https"))
		return NO_LOGIN_PAGE;
	const char *objection = target_is_localhost(&target)
					? check_own_page(monitor, url, &target, opened)
					: check_login_page(monitor, url, &target);
	if (objection)
		return objection;
	if (monitor->opened >= MAX_OPENED ||
	    (monitor->opened >= BROWSER_BURST &&
	     uv_now(config->loop) - monitor->opened_ms[monitor->opened % BROWSER_BURST] < BURST_MS))
		return "too many pages were opened";
	return NULL;
}

static void on_opener_ended(void *journal, int status, const struct buf *output)
{
	(void)output;
	if (status)
		journal_note(journal, "error",
			     "the browser did not start; open the login page yourself, or name a "
			     "program in $BROWSER");
}

/* It may turn into the browser itself, so it is never killed or freed, and may outlive the run. */
static bool start_opener(struct monitor *monitor, const char *url)
{
	const struct monitor_config *config = &monitor->config;
	AUTO_STRV struct strv argv = { 0 }, env = { 0 };

	strv_add_all(&argv, (const char *[]){ monitor->opener, url, NULL });
	strv_add_all(&env, strv_items(&config->project->tool_env));
	/* xdg-open would run $BROWSER, which may name a program that the agent can write. */
	env_set(&env, "BROWSER", NULL);
	monitor->opened_ms[monitor->opened++ % BROWSER_BURST] = uv_now(config->loop);
	struct subprocess_options options = {
		.argv = &argv,
		.env = &env,
		.stdio = { SUBPROCESS_NULL, SUBPROCESS_NULL, SUBPROCESS_NULL },
		.ended = on_opener_ended,
		.context = config->journal,
	};
	return subprocess_start(config->loop, &options, IGNORE_ERROR);
}

const char *browser_open(struct monitor *monitor, const char *url)
{
	AUTO_FREE char *opened = NULL;
	const char *objection = find_objection(monitor, url, &opened);
	AUTO_FREE char *remedy = objection && !strcmp(objection, NOT_LENT)
					 ? lend_remedy(KEY_LEND_BROWSER)
					 : xstrdup("open it yourself, if you trust it");

	if (!objection && !start_opener(monitor, opened ? opened : url))
		objection = "the browser did not start";

	/* The query holds the login's secrets. */
	AUTO_FREE char *redacted = url_redact(url);
	AUTO_FREE char *page = xstrndup(redacted, strcspn(redacted, "?#"));
	json_t *event = journal_event(monitor->config.journal, "browse");
	page[strnlen(page, 200)] = '\0';
	json_set_text(event, "path", page);
	json_set_text(event, "verdict", objection ? "deny" : "allow");
	json_set_text(event, "rule", objection);
	json_set_text(event, "remedy", objection ? remedy : NULL);
	journal_add(monitor->config.journal, event);
	return objection;
}
