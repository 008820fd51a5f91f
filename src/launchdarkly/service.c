#include "launchdarkly/service.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cabundle.h"
#include "base/program.h"
#include "base/text.h"

#define POLL_TIMEOUT_MS (10 * SECOND_MS)
#define LONGEST_BACKOFF_MS (5 * MINUTE_MS)
#define LONGEST_TRANSIENT_MS (30 * SECOND_MS)

const struct region service_regions[] = {
	{ "us", "launchdarkly.com" },
	{ "eu", "eu.launchdarkly.com" },
	{ "federal", "launchdarkly.us" },
	{ NULL, NULL },
};

static char *login_name(void)
{
	const struct passwd *account = getpwuid(getuid());

	return account && *account->pw_name ? xstrdup(account->pw_name)
					    : xasprintf("%u", (unsigned)getuid());
}

/* Every spelling of one repository's URL gives the same key, and none gives a credential. */
static char *remote_key(const char *text)
{
	AUTO_URL struct url url = { 0 };

	if (!remote_parse(&url, text))
		return NULL;
	char *path = url.path + strspn(url.path, "/");
	path[strcspn(path, "?#")] = '\0';
	url_trim_repo_path(path);
	return xasprintf("%s/%s", text_lower(url.host), path);
}

char *service_repo_key(const struct repo *repo)
{
	const struct remotes *remotes = &repo->remotes;
	char *key = NULL;

	for (size_t i = 0; !key && i < remotes->len; i++)
		if (!strcmp(remotes->items[i].name, "origin"))
			key = remote_key(remotes->items[i].url);
	for (size_t i = 0; !key && i < remotes->len; i++)
		key = remote_key(remotes->items[i].url);
	if (key)
		return key;
	/* Linked worktrees share the name of the main one. */
	AUTO_FREE char *above = path_parent(repo->common_dir);
	const char *base = path_base(repo->common_dir);
	return xstrdup(*base == '.' && *path_base(above) ? path_base(above) : base);
}

static void add_kind(json_t *context, const char *kind, const char *key)
{
	json_t *member = json_object();

	json_set_text(member, "key", key);
	json_object_set_new(context, kind, member);
}

/* Ignores an agent-writable CA path, to which the agent could add its own CA. */
static char *trusted_path(struct service *service, const struct project *project,
			  const char *variable)
{
	const char *value = env_value(variable);

	if (!value)
		return NULL;
	AUTO_FREE char *path = path_join(project->repo.cwd, value);
	char *real = program_resolve_trusted(path, &project->writable.roots);
	if (!real)
		service->ignored_variable = variable;
	return real;
}

static void choose_route(struct service *service, const struct project *project)
{
	struct fetch_route *route = &service->route;
	struct target target;

	route->ca_file = trusted_path(service, project, "CURL_CA_BUNDLE");
	if (!route->ca_file)
		route->ca_file = trusted_path(service, project, "SSL_CERT_FILE");
	route->ca_dir = trusted_path(service, project, "SSL_CERT_DIR");
	route->system_file = cabundle_find(&project->writable.roots);
	/*
	 * Bypass proxies for a local relay: their localhost differs, and the request may be plain
	 * http.
	 */
	route->direct = service->url && target_read_url(&target, service->url, "http https") &&
			target_is_localhost(&target);
}

void service_init(struct service *service, uv_loop_t *loop, const struct project *project,
		  const struct policy *policy)
{
	const struct settings *settings = &policy->settings;
	const char *flag = settings_value(settings, KEY_LD_FLAG);
	AUTO_FREE char *repo = service_repo_key(&project->repo);

	*service = (struct service){
		.client_id = xstrdup(settings_value(settings, KEY_LD_CLIENT_ID)),
		.flag = xstrdup(flag ? flag : "projbox-policy"),
		.host_flag = xstrdup(settings_value(settings, KEY_LD_HOST_FLAG)),
		.url = xstrdup(settings_value(settings, KEY_LD_URL)),
		.region = service_regions,
		.flag_optional = !flag && settings_value(settings, KEY_LD_HOST_FLAG),
		.required = settings_is(settings, KEY_LD_REQUIRED, "yes"),
		.strict = settings_is(settings, KEY_LD_STRICT, "yes"),
		.events = settings_is(settings, KEY_LD_EVENTS, "yes"),
		.user = login_name(),
		.context = json_pack("{ss}", "kind", "multi"),
		.route.loop = loop,
	};
	for (const struct region *region = service_regions; region->name; region++)
		if (settings_is(settings, KEY_LD_REGION, region->name))
			service->region = region;
	add_kind(service->context, "user", service->user);
	add_kind(service->context, "repo", repo);
	add_kind(service->context, "agent", project->agent ? project->agent->name : "other");
	choose_route(service, project);
}

void service_release(struct service *service)
{
	free(service->client_id);
	free(service->flag);
	free(service->host_flag);
	free(service->url);
	free(service->user);
	free(service->route.ca_file);
	free(service->route.ca_dir);
	free(service->route.system_file);
	json_decref(service->context);
}

/* base64url, without padding. */
static char *encode_context(const json_t *context)
{
	AUTO_FREE char *json = json_dumps(context, JSON_COMPACT);
	char *text = text_base64(json, strlen(json));

	text[strcspn(text, "=")] = '\0';
	for (char *c = text; (c = strpbrk(c, "+/"));)
		*c = *c == '+' ? '-' : '_';
	return text;
}

char *service_url(const struct service *service, enum endpoint endpoint, const json_t *context)
{
	static const struct {
		const char *subdomain, *url;
	} endpoints[] = {
		[ENDPOINT_POLL] = { "clientsdk",
				    "@BASE@/sdk/evalx/@ID@/contexts/@CONTEXT@?withReasons=true" },
		[ENDPOINT_STREAM] = { "clientstream",
				      "@BASE@/eval/@ID@/@CONTEXT@?withReasons=true" },
		[ENDPOINT_EVENTS] = { "events", "@BASE@/events/bulk/@ID@" },
	};
	AUTO_FREE char *hosted =
		xasprintf("https://%s.%s", endpoints[endpoint].subdomain, service->region->domain);
	AUTO_FREE char *encoded = encode_context(context);

	return text_fill(endpoints[endpoint].url, "@BASE@", service->url ? service->url : hosted,
			 "@ID@", service->client_id, "@CONTEXT@", encoded, NULL);
}

char *service_explain(const struct service *service, const struct fetch_reply *reply)
{
	if (reply->status == 401 || reply->status == 404)
		return xasprintf("%s; check client_id and %s", reply->problem,
				 service->url ? "url" : "region");
	if (reply->status == 400)
		return xasprintf("%s; secure mode must be off in this environment", reply->problem);
	if (reply->bad_certificate && service->ignored_variable)
		return xasprintf("%s; $%s is ignored, because the agent can write there",
				 reply->problem, service->ignored_variable);
	if (reply->bad_certificate)
		return xasprintf("%s; for a private authority, set SSL_CERT_FILE", reply->problem);
	/* libcurl quotes a proxy variable that it cannot parse. */
	return url_redact(reply->problem);
}

struct fetch *service_poll(const struct service *service, const json_t *context, fetch_done *done,
			   void *done_context)
{
	AUTO_FREE char *url = service_url(service, ENDPOINT_POLL, context);
	const struct fetch_call call = { url, .timeout_ms = POLL_TIMEOUT_MS, .done = done,
					 .context = done_context };

	return fetch_start(&service->route, &call);
}

char *service_read_poll(const struct service *service, const struct fetch_reply *reply,
			struct results *results)
{
	if (*reply->problem)
		return service_explain(service, reply);
	if (results_apply(results, "put", buf_str(&reply->body), reply->body.len) != RESULTS_TAKEN)
		return xstrdup("its answer is not a set of flags");
	return NULL;
}

bool service_is_transient(int status)
{
	return status / 100 != 4 || status == 400 || status == 408 || status == 429;
}

uint64_t service_backoff_ms(unsigned failures, const struct fetch_reply *reply)
{
	uint64_t delay = failures < 5 ? SECOND_MS << failures : LONGEST_TRANSIENT_MS;
	uint32_t jitter = 0;

	if (!service_is_transient(reply->status))
		delay = LONGEST_BACKOFF_MS;
	/* Jitter keeps all of a company's runs from retrying at the same moment. */
	uv_random(NULL, NULL, &jitter, sizeof(jitter), 0, NULL);
	delay -= jitter % (delay / 2 + 1);
	if (reply->retry_after_ms > delay)
		delay = reply->retry_after_ms;
	return delay < LONGEST_BACKOFF_MS ? delay : LONGEST_BACKOFF_MS;
}
