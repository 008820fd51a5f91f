#include "agent/mcp_servers.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/seed/mcp.h"
#include "verdict/secret.h"

#define MAX_NEEDS 16

/* The file that the agent will read. An argument for a server that is not in it would stop it. */
static char *settings_in_force(const struct project *project, const struct policy *policy,
			       const char *usual)
{
	AUTO_FREE char *users = project_locate(project, usual);

	SETTINGS_EACH(carry, &project->agent->settings, KEY_CARRY_NEWER)
		if (settings_is(&policy->settings, KEY_STATE, "project") &&
		    !strcmp(carry->parts->path, usual))
			return project_path(project, carry->parts->destination);
	return path_real(users);
}

/* The user's own list comes first, since the argument replaces it. */
static char *list_variables(const json_t *server, const struct strv *env)
{
	AUTO_JSON json_t *names = json_array();

	json_array_extend(names, json_object_get(server, "env_vars"));
	JSON_EACH(listed, names)
		if (!json_is_string(listed))
			return NULL;
	STRV_EACH(entry, env) {
		AUTO_FREE char *name = xstrndup(entry, strcspn(entry, "="));
		const char *outside = getenv(name);

		/* Tokens and placeholders stay out, as the server would not get them outside. */
		if (!name[strspn(name, TEXT_WORD)] && !secret_name(name) && env_get(env, name) &&
		    (!outside || strcmp(outside, env_get(env, name)) != 0))
			json_array_append_new(names, json_string(name));
	}
	return json_dumps(names, JSON_COMPACT);
}

void mcp_servers_arguments(struct strv *args, const struct strv *env, const struct project *project,
			   const struct policy *policy, const struct plan *plan)
{
	const struct settings *preset = &project->agent->settings;
	const struct setting *line = settings_last(preset, KEY_MCP_FILE);

	if (!line || !settings_last(preset, KEY_MCP_ARGS))
		return;
	AUTO_FREE char *path = settings_in_force(project, policy, line->parts->path);
	bool is_hidden = path_set_covers(&plan->user_hidden, path, path);
	AUTO_JSON json_t *servers = is_hidden ? NULL : mcp_read(project, line, path);
	JSON_MEMBERS_EACH(name, server, servers) {
		AUTO_FREE char *variables = list_variables(server, env);

		if (!variables || strlen(variables) + strlen(name) > 8 * KIB ||
		    !*json_text(server, "command") || name[strspn(name, TEXT_WORD "-")])
			continue;
		SETTINGS_EACH(word, preset, KEY_MCP_ARGS)
			strv_take(args, text_fill(word->value, "${SERVER}", name, "${VARIABLES}",
						  variables, NULL));
	}
}

static void add_variable(struct strv *needs, const struct strv *env, const char *text)
{
	AUTO_FREE char *name = xstrndup(text, strspn(text, TEXT_WORD));
	AUTO_FREE char *need =
		xasprintf("the variable %s, which is withheld; to let it in: projbox "
			  "allow --pass %s",
			  name, name);

	if (env_value(name) && !env_get(env, name) && needs->len < MAX_NEEDS)
		strv_add_new(needs, need);
}

/* Agents name a variable as $NAME, ${NAME} or {env:NAME}, or bare in a member meant for that. */
static void find_variables(struct strv *needs, const struct strv *env, json_t *value, bool bare)
{
	const char *at = json_is_string(value) ? json_string_value(value) : "";

	if (bare)
		add_variable(needs, env, at);
	for (; *(at += strcspn(at, "${")); at++)
		if (*at == '$' || text_after(at, "{env:"))
			add_variable(needs, env, at + (*at == '{' ? 5 : 1 + (at[1] == '{')));
	JSON_EACH(member, value)
		find_variables(needs, env, member, bare);
	JSON_MEMBERS_EACH(name, member, value)
		find_variables(needs, env, member,
			       bare || text_among(name, "env_vars bearer_token_env_var "
							"env_http_headers"));
}

/* A host that a rule denies, and `registries = none`, are the user's decision. */
static void find_hosts(struct strv *needs, const struct project *project,
		       const struct policy *policy, const json_t *server)
{
	const char *toolchain = mcp_toolchain(project, server);
	AUTO_STRV struct strv hosts = { 0 };
	struct target target;

	mcp_hosts(&hosts, server);
	STRV_EACH(host, &hosts) {
		AUTO_FREE char *word = text_shell_word(host);

		if (target_parse(&target, host, 443, IGNORE_ERROR) == 0 &&
		    !ruleset_match(&policy->allow, &target) &&
		    !ruleset_match(&policy->deny, &target))
			strv_take(needs, xasprintf("%s, which is not allowed; to allow it: projbox "
						   "allow %s",
						   host, word));
	}
	const struct preset *preset =
		toolchain ? presets_named(&project->presets, "toolchain", toolchain, IGNORE_ERROR)
			  : NULL;
	if (preset && !preset->detected && !settings_last(&policy->settings, KEY_REGISTRIES))
		strv_take(needs, xasprintf("%s's registry; to allow it, put 'registries = auto %s' "
					   "below [network] in your policy",
					   toolchain, toolchain));
}

void mcp_servers_warn(const struct strv *env, const struct project *project,
		      const struct policy *policy, const struct plan *plan)
{
	SETTINGS_EACH(line, &project->agent->settings, KEY_MCP_FILE) {
		AUTO_FREE char *path = project_locate(project, line->parts->path);
		AUTO_FREE char *real = path_real(path);
		AUTO_JSON json_t *servers = path_set_covers(&plan->user_hidden, path, real)
						    ? NULL
						    : mcp_read(project, line, real);
		bool doubtful = json_object_size(servers) &&
				!path_is_trusted(path, &project->writable.roots, &project->state);

		JSON_MEMBERS_EACH(name, server, servers) {
			AUTO_STRV struct strv needs = { 0 };

			find_hosts(&needs, project, policy, server);
			find_variables(&needs, env, server, false);
			STRV_EACH(need, &needs)
				notice("the MCP server '%.60s'%s needs %s", name,
				       doubtful ? ", in a file that an agent could have written,"
						: "",
				       need);
		}
	}
}
