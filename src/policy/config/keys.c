#include "policy/config/keys.h"

#include <string.h>
#include <strings.h>

#include "base/strv.h"
#include "base/text.h"
#include "policy/config/values.h"
#include "policy/limits.h"
#include "policy/push_rules.h"
#include "policy/seed/logins.h"
#include "verdict/request_rules.h"

#define LIST(section_, name_, shape_, scope_, trust_, check_)                                      \
	.section = (section_), .name = (name_), .shape = SHAPE_##shape_, .scope = SCOPE_##scope_,  \
	.trust = TRUST_##trust_, .check = (check_)
#define CHOICE(section_, name_, scope_, trust_, choices_)                                          \
	LIST(section_, name_, ONE, scope_, trust_, NULL), .choices = (choices_)
#define LAUNCHDARKLY(name_, check_)                                                                \
	LIST("launchdarkly", name_, ONE, REPO, AS_APPROVED, check_), .group = GROUP_LAUNCHDARKLY
#define IMPORT(name_) PRESET(name_, LINES, value_pair), .split = split_import, .group = GROUP_IMPORT
#define PRESET(name_, shape_, check_) LIST("preset", name_, shape_, PRESET, GRANT, check_)

/* clang-format off */
const struct key keys[KEY_COUNT] = {
	[KEY_ALLOW]      = { LIST("network", "allow", WORDS, REPO, GRANT, value_host) },
	[KEY_DENY]       = { LIST("network", "deny", WORDS, REPO, RESTRICTION, value_host) },
	[KEY_LOCAL]      = { LIST("network", "local", WORDS, REPO, GRANT, value_port) },
	[KEY_PUBLISH]    = { LIST("network", "publish", WORDS, REPO, AS_APPROVED, value_publish),
	                     .restricting = "none" },
	[KEY_REMOTES]    = { CHOICE("network", "remotes", REPO, GRANT, "yes no"), .restricting = "no" },
	[KEY_REGISTRIES] = { LIST("network", "registries", WORDS, REPO, AS_APPROVED, value_name),
	                     .restricting = "none" },
	[KEY_TRANSPARENT] = { CHOICE("network", "transparent", REPO, GRANT, "yes no"),
	                      .restricting = "no" },
	[KEY_NOTIFY]     = { CHOICE("network", "notify", USER, GRANT, "yes no") },
	[KEY_ASK]        = { LIST("network", "ask", ONE, USER, GRANT, value_seconds) },

	[KEY_WRITE]    = { LIST("files", "write", COMMAS, REPO, GRANT, value_path) },
	[KEY_READONLY] = { LIST("files", "readonly", COMMAS, REPO, RESTRICTION, value_glob) },
	[KEY_HIDE]     = { LIST("files", "hide", COMMAS, REPO, RESTRICTION, value_glob) },
	[KEY_BLANK]    = { LIST("files", "blank", COMMAS, REPO, RESTRICTION, value_glob) },
	[KEY_HOME]     = { CHOICE("files", "home", REPO, GRANT, "readable hidden"),
	                   .restricting = "hidden" },
	[KEY_WATCH]    = { LIST("files", "watch", COMMAS, REPO, RESTRICTION, value_path) },
	[KEY_READ]     = { LIST("files", "read", COMMAS, USER, GRANT, value_path) },
	[KEY_SOCKET]   = { LIST("files", "socket", COMMAS, USER, GRANT, value_path) },
	[KEY_DEVICE]   = { LIST("files", "device", COMMAS, USER, GRANT, value_path) },

	[KEY_PASS]  = { LIST("env", "pass", WORDS, REPO, GRANT, value_variables) },
	[KEY_SET]   = { LIST("env", "set", LINES, REPO, GRANT, value_assignment),
	                .split = split_assignment },
	[KEY_STATE] = { CHOICE("agent", "state", USER, GRANT, "project host") },
	[KEY_BRIEF] = { CHOICE("agent", "brief", USER, GRANT, "yes no") },

	[KEY_UNDO_KEEP] = { LIST("undo", "keep", ONE, USER, GRANT, limits_check_keep) },
	[KEY_UNDO_SIZE] = { LIST("undo", "size", ONE, USER, GRANT, limits_check_size) },
	[KEY_UNDO_WAIT] = { CHOICE("undo", "wait", USER, GRANT, "no yes") },
	[KEY_PROCESSES] = { LIST("limits", "processes", ONE, REPO, RESTRICTION, limits_check_processes) },
	[KEY_TMP]       = { LIST("limits", "tmp", ONE, REPO, RESTRICTION, limits_check_size) },

	[KEY_PUSH]   = { LIST("git", "push", WORDS, REPO, AS_APPROVED, push_check_value),
	                 .restricting = "none" },
	[KEY_PUSH_ALSO] = { LIST("git", "push_also", WORDS, USER, GRANT, push_check_addition) },
	[KEY_FETCH]  = { LIST("git", "fetch", WORDS, REPO, GRANT, value_repository) },
	[KEY_LEND]   = { CHOICE("git", "lend", REPO, GRANT, "yes no"), .restricting = "no" },
	[KEY_REMOTE] = { LIST("git", "remote", LINES, INTERNAL, GRANT, value_repository) },
	[KEY_SSH_COMMAND] = { LIST("git", "core.sshCommand", ONE, INTERNAL, GRANT, NULL) },

	[KEY_LEND_SIGNING]    = { CHOICE("lend", "signing", USER, GRANT, "no yes") },
	[KEY_LEND_PULLS]      = { CHOICE("lend", "pulls", USER, GRANT, "no yes") },
	[KEY_LEND_REGISTRIES] = { CHOICE("lend", "registries", USER, GRANT, "no yes") },

	[KEY_INSPECT]    = { LIST("inspect", "hosts", WORDS, REPO, AS_APPROVED, value_host) },
	[KEY_DOWNLOAD]   = { LIST("inspect", "download", WORDS, REPO, AS_APPROVED, value_download) },
	[KEY_ROUTE]      = { LIST("inspect", "route", COMMAS, REPO, AS_APPROVED, request_check_route),
	                     .split = split_route },
	[KEY_CREDENTIAL] = { LIST("credentials", "VARIABLE", WORDS, USER, GRANT, value_credential),
	                     .split = split_credential },

	[KEY_LD_CLIENT_ID] = { LAUNCHDARKLY("client_id", value_client_id) },
	[KEY_LD_FLAG]      = { LAUNCHDARKLY("flag", value_flag_key) },
	[KEY_LD_HOST_FLAG] = { LAUNCHDARKLY("host_flag", value_flag_key) },
	[KEY_LD_URL]       = { LAUNCHDARKLY("url", value_service_url) },
	[KEY_LD_REGION]    = { LAUNCHDARKLY("region", NULL), .choices = "us eu federal" },
	[KEY_LD_REQUIRED]  = { LAUNCHDARKLY("required", NULL), .choices = "no yes" },
	[KEY_LD_STRICT]    = { LAUNCHDARKLY("strict", NULL), .choices = "no yes" },
	[KEY_LD_EVENTS]    = { LAUNCHDARKLY("events", NULL), .choices = "yes no" },

	[KEY_LOOPBACK] = { CHOICE("macos", "loopback", REPO, GRANT, "closed dev open"),
	                   .restricting = "closed" },
	[KEY_TRUSTD]   = { CHOICE("macos", "trustd", REPO, GRANT, "yes no"), .restricting = "no" },
	[KEY_KEYCHAIN] = { CHOICE("macos", "keychain", USER, GRANT, "no yes") },
	[KEY_CLIPBOARD]  = { CHOICE("macos", "clipboard", USER, GRANT, "no yes") },
	[KEY_JVM_ATTACH] = { CHOICE("macos", "jvm_attach", USER, GRANT, "no yes") },
	[KEY_SERVICE]    = { LIST("macos", "service", WORDS, USER, GRANT, value_service) },

	[KEY_KIND]           = { CHOICE("preset", "kind", PRESET, GRANT,
	                                "agent toolchain forge base part") },
	[KEY_COMMAND]        = { PRESET("command", WORDS, NULL) },
	[KEY_MARKER]         = { PRESET("marker", COMMAS, value_glob) },
	[KEY_FORGE]          = { PRESET("forge", WORDS, value_host) },
	[KEY_INCLUDE]        = { PRESET("include", WORDS, value_name) },
	[KEY_ARGS]           = { PRESET("args", LINES, NULL) },
	[KEY_AUTO]           = { PRESET("auto", LINES, NULL) },
	[KEY_AUTO_SET]       = { PRESET("auto_set", LINES, value_assignment),
	                         .split = split_assignment },
	[KEY_APPEND]         = { PRESET("append", LINES, value_assignment),
	                         .split = split_assignment },
	[KEY_PROVIDER]       = { PRESET("provider", LINES, value_pair), .split = split_provider },
	[KEY_URL_ENV]        = { PRESET("url_env", WORDS, value_variables) },
	[KEY_URL_FILE]       = { PRESET("url_file", LINES, value_pair), .split = split_path_words },
	[KEY_URL_COMMAND]    = { PRESET("url_command", LINES, NULL), .split = split_path_words },
	[KEY_NEVER]          = { PRESET("never", WORDS, value_host) },
	[KEY_OFFER]          = { PRESET("offer", LINES, request_check_route), .split = split_route },
	[KEY_BACKGROUND]     = { PRESET("background", WORDS, value_host) },
	[KEY_MOVED]          = { PRESET("moved", COMMAS, value_pair), .split = split_relocation },
	[KEY_OVERLAY]        = { PRESET("overlay", COMMAS, value_overlay), .split = split_path_words },
	[KEY_OVERLAY_HIDE]   = { PRESET("overlay_hide", COMMAS, value_path) },
	[KEY_FALLBACK]       = { PRESET("fallback", LINES, value_fallback), .split = split_fallback },
	[KEY_FALLBACK_APPEND] = { PRESET("fallback_append", LINES, value_fallback),
	                         .split = split_fallback },
	[KEY_PIN]            = { PRESET("pin", LINES, value_fallback), .split = split_fallback },
	[KEY_PIN_SETTING]    = { PRESET("pin_setting", LINES, value_pin_setting),
	                         .split = split_fallback },
	[KEY_KEEP]           = { PRESET("keep", COMMAS, value_path) },
	[KEY_KEEP_NAMED]     = { PRESET("keep_named", COMMAS, value_path) },
	[KEY_REAL_STATE]     = { PRESET("real_state", COMMAS, value_path) },
	[KEY_STATE_SET]      = { PRESET("state_set", LINES, value_assignment),
	                         .split = split_assignment },
	[KEY_CARRY]          = { IMPORT("carry") },
	[KEY_CARRY_NEWER]    = { IMPORT("carry_newer") },
	[KEY_CARRY_JSON]     = { IMPORT("carry_json") },
	[KEY_CARRY_REDACTED] = { IMPORT("carry_redacted") },
	[KEY_CARRY_SESSIONS] = { IMPORT("carry_sessions") },
	[KEY_CLONE]          = { PRESET("clone", LINES, value_pair), .split = split_import },
	[KEY_DEV_PORT]       = { PRESET("dev_port", WORDS, value_port) },
	[KEY_PRIVATE_PORT]   = { PRESET("private_port", WORDS, value_port) },
	[KEY_PROJECT_MARKER] = { PRESET("project_marker", ONE, value_path) },
	[KEY_RESUME]         = { PRESET("resume", ONE, NULL) },
	[KEY_BRIEF_FILE]     = { PRESET("brief_file", COMMAS, value_path) },
	[KEY_BRIEF_ARGS]     = { PRESET("brief_args", LINES, NULL) },
	[KEY_BRIEF_UNLESS]   = { PRESET("brief_unless", LINES, value_pair), .split = split_path_words },
	[KEY_SUBCOMMANDS]    = { PRESET("subcommands", WORDS, NULL) },
	[KEY_BARE_OPTIONS]   = { PRESET("bare_options", WORDS, NULL) },
	[KEY_MCP_FILE]       = { PRESET("mcp_file", LINES, value_pair), .split = split_path_words },
	[KEY_MCP_RUNNER]     = { PRESET("mcp_runner", LINES, value_pair), .split = split_path_words },
	[KEY_MCP_ARGS]       = { PRESET("mcp_args", LINES, NULL) },
	[KEY_LOGIN_PAGE]     = { PRESET("login_page", LINES, NULL), .split = split_path_words },
	[KEY_DESKTOP_SET]    = { PRESET("desktop_set", LINES, value_assignment),
	                         .split = split_assignment },
	[KEY_LOGIN]          = { PRESET("login", COMMAS, value_path) },
	[KEY_DROP]           = { PRESET("drop", WORDS, value_variables) },
	[KEY_SANDBOX_FILE]   = { PRESET("sandbox_file", COMMAS, value_path) },
	[KEY_SANDBOX_SWITCH] = { PRESET("sandbox_switch", ONE, NULL), .split = split_path_words },
	[KEY_SANDBOX_RULE]   = { PRESET("sandbox_rule", COMMAS, value_sandbox_rule),
	                         .split = split_sandbox_rule },
	[KEY_TOOL]           = { PRESET("tool", ONE, value_name) },
	[KEY_TOOL_HOSTS]     = { PRESET("tool_hosts", COMMAS, value_path) },
	[KEY_TOOL_TOKEN]     = { PRESET("tool_token", WORDS, value_variables) },
	[KEY_TOOL_SET]       = { PRESET("tool_set", WORDS, value_assignment),
	                         .split = split_assignment },
	[KEY_TOOL_FORK]      = { PRESET("tool_fork", ONE, NULL) },
	[KEY_CALL]           = { PRESET("call", LINES, NULL) },
	[KEY_LOGIN_FILE]     = { PRESET("login_file", LINES, registry_logins_check) },
	[KEY_SOCKET_RISK]    = { PRESET("socket_risk", LINES, value_pair), .split = split_path_words },
	[KEY_TOKEN_ALIAS]    = { PRESET("token_alias", COMMAS, value_pair), .split = split_path_words },
	[KEY_TOKEN_IGNORE]   = { PRESET("token_ignore", WORDS, NULL) },
	[KEY_BEFORE_TOOL]    = { PRESET("before_tool", ONE, value_before_tool), .split = split_path_words },
};
/* clang-format on */

/* Offers the nearest of the names, or else all of them. */
static int suggest(struct error *err, const char *word, const struct strv *names)
{
	STRV_EACH(name, names)
		if (text_resembles(word, name))
			return error_hint(err, "did you mean '%s'?", name);
	AUTO_FREE char *all = strv_join(names, ", ");
	return error_hint(err, "the choices are: %s", all);
}

int keys_check_section(const char *section, struct error *err)
{
	AUTO_STRV struct strv sections = { 0 };

	for (int id = 0; id < KEY_COUNT; id++)
		if (!strcasecmp(keys[id].section, section))
			return 0;
	for (int id = 0; id < KEY_COUNT; id++)
		if (keys[id].scope != SCOPE_PRESET)
			strv_add_new(&sections, keys[id].section);
	error_set(err, "unknown section [%s]", section);
	return suggest(err, section, &sections);
}

int keys_find(const char *section, const char *name, struct error *err)
{
	AUTO_STRV struct strv names = { 0 };
	int elsewhere = -1;

	if (!strcasecmp(section, keys[KEY_CREDENTIAL].section))
		return KEY_CREDENTIAL;
	for (int id = 0; id < KEY_COUNT; id++) {
		if ((*keys[id].name ^ *name) & ~0x20 || strcasecmp(keys[id].name, name) != 0)
			continue;
		if (!strcasecmp(keys[id].section, section))
			return id;
		if (keys[id].scope <= SCOPE_USER)
			elsewhere = id;
	}
	if (*section)
		error_set(err, "unknown key '%s' in [%s]", name, section);
	else
		error_set(err, "'%s' comes before any section", name);
	if (elsewhere >= 0 || !*section)
		return error_hint(err, "put it below a line that says [%s]",
				  keys[elsewhere < 0 ? KEY_ALLOW : elsewhere].section);
	for (int id = 0; id < KEY_COUNT; id++)
		if (!strcasecmp(keys[id].section, section) && keys[id].scope != SCOPE_INTERNAL)
			strv_add(&names, keys[id].name);
	return suggest(err, name, &names);
}

char *keys_check_value(enum key_id id, const char *value, struct error *err)
{
	const struct key *key = &keys[id];
	AUTO_STRV struct strv choices = { 0 };

	if (!key->choices)
		return key->check ? key->check(value, err) : xstrdup(value);
	if (text_among("yes", key->choices) && text_among(value, "true on 1"))
		value = "yes";
	else if (text_among("no", key->choices) && text_among(value, "false off 0 none"))
		value = "no";
	if (text_among(value, key->choices))
		return text_lower(xstrdup(value));
	strv_split(&choices, key->choices, " ");
	error_set(err, "'%s' cannot be '%.200s'", key->name, value);
	suggest(err, value, &choices);
	return NULL;
}

enum key_trust keys_trust(enum key_id id, const char *value)
{
	const struct key *key = &keys[id];

	if (key->restricting && text_among(value, key->restricting))
		return TRUST_RESTRICTION;
	return key->trust;
}
