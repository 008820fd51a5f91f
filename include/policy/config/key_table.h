/*
 * Every policy key, as KEY(id, members of its struct key). keys.h reads the rows for enum key_id,
 * and keys.c, which defines LIST() and the other shorthands, for keys[].
 */

/* clang-format off */
KEY(KEY_ALLOW,       LIST("network", "allow", WORDS, REPO, GRANT, value_host))
KEY(KEY_DENY,        LIST("network", "deny", WORDS, REPO, RESTRICTION, value_host))
KEY(KEY_LOCAL,       LIST("network", "local", WORDS, REPO, GRANT, value_port))
KEY(KEY_PUBLISH,     LIST("network", "publish", WORDS, REPO, AS_APPROVED, value_publish),
                     .restricting = "none")
KEY(KEY_REMOTES,     CHOICE("network", "remotes", REPO, GRANT, "yes no"), .restricting = "no")
KEY(KEY_REGISTRIES,  LIST("network", "registries", WORDS, REPO, AS_APPROVED, value_name),
                     .restricting = "none")
KEY(KEY_TRANSPARENT, CHOICE("network", "transparent", REPO, GRANT, "yes no"),
                     .restricting = "no")
KEY(KEY_NOTIFY,      CHOICE("network", "notify", USER, GRANT, "yes no"))
KEY(KEY_ASK,         LIST("network", "ask", ONE, USER, GRANT, value_seconds))

KEY(KEY_WRITE,    LIST("files", "write", COMMAS, REPO, GRANT, value_path))
KEY(KEY_READONLY, LIST("files", "readonly", COMMAS, REPO, RESTRICTION, value_glob))
KEY(KEY_HIDE,     LIST("files", "hide", COMMAS, REPO, RESTRICTION, value_glob))
KEY(KEY_BLANK,    LIST("files", "blank", COMMAS, REPO, RESTRICTION, value_glob))
KEY(KEY_HOME,     CHOICE("files", "home", REPO, GRANT, "readable hidden"),
                  .restricting = "hidden")
KEY(KEY_WATCH,    LIST("files", "watch", COMMAS, REPO, RESTRICTION, value_path))
KEY(KEY_READ,     LIST("files", "read", COMMAS, USER, GRANT, value_path))
KEY(KEY_SOCKET,   LIST("files", "socket", COMMAS, USER, GRANT, value_path))
KEY(KEY_DEVICE,   LIST("files", "device", COMMAS, USER, GRANT, value_path))

KEY(KEY_PASS,  LIST("env", "pass", WORDS, REPO, GRANT, value_variables))
KEY(KEY_SET,   LIST("env", "set", LINES, REPO, GRANT, value_assignment),
               .split = split_assignment)
KEY(KEY_STATE, CHOICE("agent", "state", USER, GRANT, "project host"))
KEY(KEY_BRIEF, CHOICE("agent", "brief", USER, GRANT, "yes no"))

KEY(KEY_UNDO_KEEP, LIST("undo", "keep", ONE, USER, GRANT, limits_check_keep))
KEY(KEY_UNDO_SIZE, LIST("undo", "size", ONE, USER, GRANT, limits_check_size))
KEY(KEY_UNDO_WAIT, CHOICE("undo", "wait", USER, GRANT, "no yes"))
KEY(KEY_PROCESSES, LIST("limits", "processes", ONE, REPO, RESTRICTION, limits_check_processes))
KEY(KEY_TMP,       LIST("limits", "tmp", ONE, REPO, RESTRICTION, limits_check_size))

KEY(KEY_PUSH,        LIST("git", "push", WORDS, REPO, AS_APPROVED, push_check_value),
                     .restricting = "none")
KEY(KEY_PUSH_ALSO,   LIST("git", "push_also", WORDS, USER, GRANT, push_check_addition))
KEY(KEY_FORCE,       LIST("git", "force", WORDS, USER, GRANT, push_check_force))
KEY(KEY_FETCH,       LIST("git", "fetch", WORDS, REPO, GRANT, value_repository))
KEY(KEY_LEND,        CHOICE("git", "lend", REPO, GRANT, "yes no"), .restricting = "no")
KEY(KEY_REMOTE,      LIST("git", "remote", LINES, INTERNAL, GRANT, value_repository))
KEY(KEY_SSH_COMMAND, LIST("git", "core.sshCommand", ONE, INTERNAL, GRANT, NULL))

KEY(KEY_LEND_SIGNING,    CHOICE("lend", "signing", USER, GRANT, "no yes"))
KEY(KEY_LEND_PULLS,      CHOICE("lend", "pulls", USER, GRANT, "no yes"))
KEY(KEY_LEND_REGISTRIES, CHOICE("lend", "registries", USER, GRANT, "no yes"))

KEY(KEY_INSPECT,    LIST("inspect", "hosts", WORDS, REPO, AS_APPROVED, value_host))
KEY(KEY_DOWNLOAD,   LIST("inspect", "download", WORDS, REPO, AS_APPROVED, value_download))
KEY(KEY_ROUTE,      LIST("inspect", "route", COMMAS, REPO, AS_APPROVED, request_check_route),
                    .split = split_route)
KEY(KEY_CREDENTIAL, LIST("credentials", "VARIABLE", WORDS, USER, GRANT, value_credential),
                    .split = split_credential)

KEY(KEY_LD_CLIENT_ID, LAUNCHDARKLY("client_id", value_client_id))
KEY(KEY_LD_FLAG,      LAUNCHDARKLY("flag", value_flag_key))
KEY(KEY_LD_HOST_FLAG, LAUNCHDARKLY("host_flag", value_flag_key))
KEY(KEY_LD_URL,       LAUNCHDARKLY("url", value_service_url))
KEY(KEY_LD_REGION,    LAUNCHDARKLY("region", NULL), .choices = "us eu federal")
KEY(KEY_LD_REQUIRED,  LAUNCHDARKLY("required", NULL), .choices = "no yes")
KEY(KEY_LD_STRICT,    LAUNCHDARKLY("strict", NULL), .choices = "no yes")
KEY(KEY_LD_EVENTS,    LAUNCHDARKLY("events", NULL), .choices = "yes no")

KEY(KEY_LOOPBACK,   CHOICE("macos", "loopback", REPO, GRANT, "closed dev open"),
                    .restricting = "closed")
KEY(KEY_TRUSTD,     CHOICE("macos", "trustd", REPO, GRANT, "yes no"), .restricting = "no")
KEY(KEY_KEYCHAIN,   CHOICE("macos", "keychain", USER, GRANT, "no yes"))
KEY(KEY_CLIPBOARD,  CHOICE("macos", "clipboard", USER, GRANT, "no yes"))
KEY(KEY_JVM_ATTACH, CHOICE("macos", "jvm_attach", USER, GRANT, "no yes"))
KEY(KEY_SERVICE,    LIST("macos", "service", WORDS, USER, GRANT, value_service))

/* The [preset] section; docs/presets.md says what each means. */
KEY(KEY_KIND,            CHOICE("preset", "kind", PRESET, GRANT,
                         "agent toolchain forge base part"))
KEY(KEY_COMMAND,         PRESET("command", WORDS, NULL))
KEY(KEY_MARKER,          PRESET("marker", COMMAS, value_glob))
KEY(KEY_FORGE,           PRESET("forge", WORDS, value_host))
KEY(KEY_INCLUDE,         PRESET("include", WORDS, value_name))
KEY(KEY_ARGS,            PRESET("args", LINES, NULL))
KEY(KEY_AUTO,            PRESET("auto", LINES, NULL))
KEY(KEY_AUTO_SET,        PRESET("auto_set", LINES, value_assignment),
                         .split = split_assignment)
KEY(KEY_APPEND,          PRESET("append", LINES, value_assignment),
                         .split = split_assignment)
KEY(KEY_PROVIDER,        PRESET("provider", LINES, value_pair), .split = split_provider)
KEY(KEY_URL_ENV,         PRESET("url_env", WORDS, value_variables))
KEY(KEY_URL_FILE,        PRESET("url_file", LINES, value_pair), .split = split_path_words)
KEY(KEY_URL_COMMAND,     PRESET("url_command", LINES, NULL), .split = split_path_words)
KEY(KEY_NEVER,           PRESET("never", WORDS, value_host))
KEY(KEY_OFFER,           PRESET("offer", LINES, request_check_route), .split = split_route)
KEY(KEY_BACKGROUND,      PRESET("background", WORDS, value_host))
KEY(KEY_MOVED,           PRESET("moved", COMMAS, value_pair), .split = split_relocation)
KEY(KEY_OVERLAY,         PRESET("overlay", COMMAS, value_overlay), .split = split_path_words)
KEY(KEY_OVERLAY_HIDE,    PRESET("overlay_hide", COMMAS, value_path))
KEY(KEY_FALLBACK,        PRESET("fallback", LINES, value_fallback), .split = split_fallback)
KEY(KEY_FALLBACK_APPEND, PRESET("fallback_append", LINES, value_fallback),
                         .split = split_fallback)
KEY(KEY_PIN,             PRESET("pin", LINES, value_fallback), .split = split_fallback)
KEY(KEY_PIN_SETTING,     PRESET("pin_setting", LINES, value_pin_setting),
                         .split = split_fallback)
KEY(KEY_KEEP,            PRESET("keep", COMMAS, value_path))
KEY(KEY_KEEP_NAMED,      PRESET("keep_named", COMMAS, value_path))
KEY(KEY_REAL_STATE,      PRESET("real_state", COMMAS, value_path))
KEY(KEY_STATE_SET,       PRESET("state_set", LINES, value_assignment),
                         .split = split_assignment)
KEY(KEY_CARRY,           IMPORT("carry"))
KEY(KEY_CARRY_NEWER,     IMPORT("carry_newer"))
KEY(KEY_CARRY_JSON,      IMPORT("carry_json"))
KEY(KEY_CARRY_REDACTED,  IMPORT("carry_redacted"))
KEY(KEY_CARRY_SESSIONS,  IMPORT("carry_sessions"))
KEY(KEY_CLONE,           PRESET("clone", LINES, value_pair), .split = split_import)
KEY(KEY_DEV_PORT,        PRESET("dev_port", WORDS, value_port))
KEY(KEY_PRIVATE_PORT,    PRESET("private_port", WORDS, value_port))
KEY(KEY_PROJECT_MARKER,  PRESET("project_marker", ONE, value_path))
KEY(KEY_RESUME,          PRESET("resume", ONE, NULL))
KEY(KEY_BRIEF_FILE,      PRESET("brief_file", COMMAS, value_path))
KEY(KEY_BRIEF_ARGS,      PRESET("brief_args", LINES, NULL))
KEY(KEY_BRIEF_UNLESS,    PRESET("brief_unless", LINES, value_pair), .split = split_path_words)
KEY(KEY_SUBCOMMANDS,     PRESET("subcommands", WORDS, NULL))
KEY(KEY_BARE_OPTIONS,    PRESET("bare_options", WORDS, NULL))
KEY(KEY_MCP_FILE,        PRESET("mcp_file", LINES, value_pair), .split = split_path_words)
KEY(KEY_MCP_RUNNER,      PRESET("mcp_runner", LINES, value_pair), .split = split_path_words)
KEY(KEY_MCP_ARGS,        PRESET("mcp_args", LINES, NULL))
KEY(KEY_LOGIN_PAGE,      PRESET("login_page", LINES, NULL), .split = split_path_words)
KEY(KEY_DESKTOP_SET,     PRESET("desktop_set", LINES, value_assignment),
                         .split = split_assignment)
KEY(KEY_LOGIN,           PRESET("login", COMMAS, value_path))
KEY(KEY_DROP,            PRESET("drop", WORDS, value_variables))
KEY(KEY_SANDBOX_FILE,    PRESET("sandbox_file", COMMAS, value_path))
KEY(KEY_SANDBOX_SWITCH,  PRESET("sandbox_switch", ONE, NULL), .split = split_path_words)
KEY(KEY_SANDBOX_RULE,    PRESET("sandbox_rule", COMMAS, value_sandbox_rule),
                         .split = split_sandbox_rule)
KEY(KEY_TOOL,            PRESET("tool", ONE, value_name))
KEY(KEY_TOOL_HOSTS,      PRESET("tool_hosts", COMMAS, value_path))
KEY(KEY_TOOL_TOKEN,      PRESET("tool_token", WORDS, value_variables))
KEY(KEY_TOOL_SET,        PRESET("tool_set", WORDS, value_assignment),
                         .split = split_assignment)
KEY(KEY_TOOL_FORK,       PRESET("tool_fork", ONE, NULL))
KEY(KEY_CALL,            PRESET("call", LINES, NULL))
KEY(KEY_LOGIN_FILE,      PRESET("login_file", LINES, registry_logins_check))
KEY(KEY_SOCKET_RISK,     PRESET("socket_risk", LINES, value_pair), .split = split_path_words)
KEY(KEY_TOKEN_ALIAS,     PRESET("token_alias", COMMAS, value_pair), .split = split_path_words)
KEY(KEY_TOKEN_IGNORE,    PRESET("token_ignore", WORDS, NULL))
KEY(KEY_PRECIOUS,        PRESET("precious", WORDS, NULL))
KEY(KEY_QUARANTINE,      PRESET("quarantine", LINES, value_quarantine))
KEY(KEY_QUARANTINE_IGNORED, PRESET("quarantine_ignored", WORDS, value_quarantine))
KEY(KEY_STOCK,           PRESET("stock", WORDS, NULL))
KEY(KEY_BEFORE_TOOL,     PRESET("before_tool", ONE, value_before_tool), .split = split_path_words)
