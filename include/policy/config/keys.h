#pragma once

/* The table of policy keys. Parsing, approval, `policy` and spelling suggestions all read it. */

#include "base/error.h"

enum key_id {
	KEY_ALLOW,
	KEY_DENY,
	KEY_LOCAL,
	KEY_PUBLISH,
	KEY_REMOTES,
	KEY_REGISTRIES,
	KEY_TRANSPARENT,
	KEY_NOTIFY,
	KEY_ASK,
	KEY_WRITE,
	KEY_READONLY,
	KEY_HIDE,
	KEY_BLANK,
	KEY_HOME,
	KEY_WATCH,
	KEY_READ,
	KEY_SOCKET,
	KEY_DEVICE,
	KEY_PASS,
	KEY_SET,
	KEY_STATE,
	KEY_BRIEF,
	KEY_UNDO_KEEP,
	KEY_UNDO_SIZE,
	KEY_UNDO_WAIT,
	KEY_PROCESSES,
	KEY_TMP,
	KEY_PUSH,
	KEY_PUSH_ALSO,
	KEY_FETCH,
	KEY_LEND,
	KEY_REMOTE,
	KEY_SSH_COMMAND,
	KEY_LEND_SIGNING,
	KEY_LEND_PULLS,
	KEY_LEND_REGISTRIES,
	KEY_INSPECT,
	KEY_DOWNLOAD,
	KEY_ROUTE,
	KEY_CREDENTIAL,
	KEY_LD_CLIENT_ID,
	KEY_LD_FLAG,
	KEY_LD_HOST_FLAG,
	KEY_LD_URL,
	KEY_LD_REGION,
	KEY_LD_REQUIRED,
	KEY_LD_STRICT,
	KEY_LD_EVENTS,
	KEY_LOOPBACK,
	KEY_TRUSTD,
	KEY_KEYCHAIN,
	KEY_CLIPBOARD,
	KEY_JVM_ATTACH,
	KEY_SERVICE,
	/* The [preset] section; docs/presets.md says what each means. */
	KEY_KIND,
	KEY_COMMAND,
	KEY_MARKER,
	KEY_FORGE,
	KEY_INCLUDE,
	KEY_ARGS,
	KEY_AUTO,
	KEY_AUTO_SET,
	KEY_APPEND,
	KEY_PROVIDER,
	KEY_URL_ENV,
	KEY_URL_FILE,
	KEY_URL_COMMAND,
	KEY_NEVER,
	KEY_OFFER,
	KEY_BACKGROUND,
	KEY_MOVED,
	KEY_OVERLAY,
	KEY_OVERLAY_HIDE,
	KEY_FALLBACK,
	KEY_FALLBACK_APPEND,
	KEY_PIN,
	KEY_PIN_SETTING,
	KEY_KEEP,
	KEY_KEEP_NAMED,
	KEY_REAL_STATE,
	KEY_STATE_SET,
	KEY_CARRY,
	KEY_CARRY_NEWER,
	KEY_CARRY_JSON,
	KEY_CARRY_REDACTED,
	KEY_CARRY_SESSIONS,
	KEY_CLONE,
	KEY_DEV_PORT,
	KEY_PRIVATE_PORT,
	KEY_PROJECT_MARKER,
	KEY_RESUME,
	KEY_BRIEF_FILE,
	KEY_BRIEF_ARGS,
	KEY_BRIEF_UNLESS,
	KEY_SUBCOMMANDS,
	KEY_BARE_OPTIONS,
	KEY_MCP_FILE,
	KEY_MCP_RUNNER,
	KEY_MCP_ARGS,
	KEY_LOGIN_PAGE,
	KEY_DESKTOP_SET,
	KEY_LOGIN,
	KEY_DROP,
	KEY_SANDBOX_FILE,
	KEY_SANDBOX_SWITCH,
	KEY_SANDBOX_RULE,
	KEY_TOOL,
	KEY_TOOL_HOSTS,
	KEY_TOOL_TOKEN,
	KEY_TOOL_SET,
	KEY_TOOL_FORK,
	KEY_CALL,
	KEY_LOGIN_FILE,
	KEY_SOCKET_RISK,
	KEY_TOKEN_ALIAS,
	KEY_TOKEN_IGNORE,
	KEY_BEFORE_TOOL,
	KEY_COUNT,
	KEY_ANY = KEY_COUNT, /* for SETTINGS_EACH */
};

enum key_shape {
	SHAPE_ONE,    /* the last value wins */
	SHAPE_WORDS,  /* a list, split at commas and spaces */
	SHAPE_COMMAS, /* a list, split at commas */
	SHAPE_LINES,  /* a list, one item a line */
};

/* A file of one scope may hold the keys of that scope and of those before it. */
enum key_scope { SCOPE_REPO, SCOPE_USER, SCOPE_PRESET, SCOPE_INTERNAL };

/* When a line of the repository's policy file takes effect. */
enum key_trust {
	TRUST_GRANT,	   /* if it is in the file and in the approval */
	TRUST_RESTRICTION, /* if it is in either */
	TRUST_AS_APPROVED, /* if it is in the approval */
};

/* Keys that some code treats alike. */
enum key_group { GROUP_NONE, GROUP_LAUNCHDARKLY, GROUP_IMPORT };

struct value_parts;

struct key {
	const char *section, *name;
	enum key_shape shape;
	enum key_scope scope;
	enum key_trust trust;
	enum key_group group;
	/* Returns a value's one spelling, which the caller frees, or NULL. May itself be NULL. */
	char *(*check)(const char *value, struct error *err);
	/* Splits a value that has passed the check. It is NULL if the values have one part. */
	void (*split)(struct value_parts *parts, const char *value);
	const char *choices;	 /* the values, if they are a fixed set; the first is the default */
	const char *restricting; /* values that are restrictions, whatever `trust` says */
};

extern const struct key keys[KEY_COUNT];

/* Both ignore case. On failure the hint suggests the nearest valid name. */
int keys_check_section(const char *section, struct error *err);
int keys_find(const char *section, const char *name, struct error *err); /* the id, or -1 */

/* Validates a value. Returns its canonical form, which the caller frees, or NULL. */
char *keys_check_value(enum key_id id, const char *value, struct error *err);
enum key_trust keys_trust(enum key_id id, const char *value);
