#include "policy/seed/mcp.h"

#include "base/path.h"
#include "base/text.h"
#include "base/toml.h"
#include "policy/path_set.h"
#include "verdict/host.h"

#define MAX_JSON_BYTES (256 * MIB)
#define MAX_SERVERS 64
#define MAX_WORDS 32

json_t *mcp_read(const struct project *project, const struct setting *line, const char *path)
{
	bool is_toml = text_ends(line->parts->path, ".toml");
	json_t *servers = json_object();
	AUTO_BUF struct buf text = { 0 };

	if (file_read_exact(&text, path, is_toml ? MIB : MAX_JSON_BYTES, IGNORE_ERROR) < 0)
		return servers;
	AUTO_JSON json_t *document = is_toml ? toml_parse(buf_str(&text))
					     : project_pick(project, &text, &line->parts->words);
	STRV_EACH(member, &line->parts->words) {
		json_t *found = project_member(project, document, member);
		JSON_MEMBERS_EACH(name, server, found) {
			if (json_is_false(json_object_get(server, "enabled")) ||
			    json_is_true(json_object_get(server, "disabled")))
				json_object_del(servers, name);
			else if (json_object_size(servers) < MAX_SERVERS)
				json_object_set(servers, name, server);
		}
	}
	return servers;
}

/* Some agents have the command and its arguments in one array. */
static void command_words(struct strv *words, const json_t *server)
{
	const json_t *command = json_object_get(server, "command");
	const json_t *rest = json_is_array(command) ? command : json_object_get(server, "args");

	if (json_is_string(command))
		strv_add(words, json_string_value(command));
	for (size_t i = 0; i < json_array_size(rest) && i < MAX_WORDS; i++)
		if (json_is_string(json_array_get(rest, i)))
			strv_add(words, json_string_value(json_array_get(rest, i)));
}

static void add_host(struct strv *hosts, const char *text)
{
	struct target target;

	if (!target_read_url(&target, text, "http https ws wss"))
		return;
	AUTO_FREE char *pattern = target_as_pattern(&target);
	strv_add_new(hosts, pattern);
}

void mcp_hosts(struct strv *hosts, const json_t *server)
{
	AUTO_STRV struct strv words = { 0 };

	add_host(hosts, json_text(server, "url"));
	add_host(hosts, json_text(server, "httpUrl"));
	/* As in `npx mcp-remote URL`. An option's value may be a proxy, which leads anywhere. */
	command_words(&words, server);
	for (size_t i = 1; i < words.len; i++)
		if (*words.items[i - 1] != '-')
			add_host(hosts, words.items[i]);
}

const char *mcp_toolchain(const struct project *project, const json_t *server)
{
	AUTO_STRV struct strv words = { 0 };

	command_words(&words, server);
	SETTINGS_EACH(runner, &project->agent->settings, KEY_MCP_RUNNER)
		if (words.len && strv_has(&runner->parts->words, path_base(words.items[0])))
			return runner->parts->path;
	return NULL;
}

static void seed_server(struct settings *list, const struct project *project, const json_t *server,
			const char *source)
{
	const char *toolchain = mcp_toolchain(project, server);
	AUTO_STRV struct strv hosts = { 0 };

	mcp_hosts(&hosts, server);
	STRV_EACH(host, &hosts)
		if (!settings_find(list, KEY_NEVER, host) && !settings_find(list, KEY_ALLOW, host))
			settings_add(list, KEY_ALLOW, host, source, LAYER_PRESET, IGNORE_ERROR);
	if (!toolchain || settings_find(list, KEY_REGISTRIES, toolchain))
		return;
	/* A `registries` line without `auto` is the whole list. */
	if (!settings_last(list, KEY_REGISTRIES))
		settings_add(list, KEY_REGISTRIES, "auto", source, LAYER_PRESET, IGNORE_ERROR);
	if (settings_find(list, KEY_REGISTRIES, "auto") &&
	    !settings_find(list, KEY_REGISTRIES, "none"))
		settings_add(list, KEY_REGISTRIES, toolchain, source, LAYER_PRESET, IGNORE_ERROR);
}

void mcp_seed(struct settings *list, const struct project *project)
{
	AUTO_PATH_SET struct path_set hidden = { 0 };

	if (!project->agent || !settings_is(list, KEY_STATE, "project"))
		return;
	path_set_add_user_hidden(&hidden, project, list);
	SETTINGS_EACH(line, &project->agent->settings, KEY_MCP_FILE) {
		AUTO_FREE char *path = project_locate(project, line->parts->path);
		AUTO_FREE char *real = path_real(path);

		if (!file_exists(real) ||
		    !path_is_trusted(path, &project->writable.roots, &project->state) ||
		    path_set_covers(&hidden, path, real))
			continue;
		AUTO_JSON json_t *servers = mcp_read(project, line, real);
		JSON_MEMBERS_EACH(name, server, servers) {
			AUTO_FREE char *source =
				xasprintf("%s, MCP server %.60s", line->parts->path, name);

			seed_server(list, project, server, source);
		}
	}
}
