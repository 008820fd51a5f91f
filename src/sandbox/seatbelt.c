#include "sandbox/seatbelt.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/embedded.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/path_rules.h"
#include "sandbox/sbpl.h"

/* `literal` repeats what `subpath` says, in case that alone lets a missing name be created. */
#define TREE "(subpath @) (literal @)"
#define NAME "(literal @)"

/* A rule for one operation beats one for its family, so the kinds of reading are spelt out. */
#define LOOKS_ABSENT                                                                               \
	"deny file-read-data file-read-metadata file-read-xattr file-test-existence file-write* "  \
	"file-clone (with errno ENOENT)"

static void add_devices(struct sbpl *out, const struct plan *plan)
{
	AUTO_STRV struct strv terminals = { 0 };

	for (int fd = 0; fd <= 2; fd++) {
		const char *name = isatty(fd) ? ttyname(fd) : NULL;

		if (name)
			strv_add_new(&terminals, name);
	}
	STRV_EACH(terminal, &terminals)
		sbpl_add(out, "allow file-read* file-write* file-ioctl", NAME, terminal);
	STRV_EACH(device, &plan->devices)
		sbpl_add(out, "allow file-read* file-write* file-ioctl", "(subpath @)", device);
}

static const char *tree_filter(const struct plan *plan, const struct path_rule *rule)
{
	bool is_prefix = rule->access == ACCESS_WRITE && strv_has(&plan->prefixes, rule->path);

	return is_prefix ? "(prefix @)" : "(subpath @)";
}

static bool is_in_hidden(const struct plan *plan, const struct path_rule *rule)
{
	return path_rules_enclosing(plan, rule)->access == ACCESS_HIDDEN;
}

/*
 * What is below a hidden name looks absent, as on Linux: a tool such as gh can do without its
 * settings, but gives up if it may not read them. The name itself is refused.
 */
static void add_reading(struct sbpl *out, const struct plan *plan)
{
	for (size_t i = 1; i < plan->rule_count; i++) {
		const struct path_rule *rule = &plan->rules[i];

		if (rule->access == ACCESS_HIDDEN)
			sbpl_add(out, "deny file-read* (with errno ENOENT)", "(subpath @)",
				 rule->path);
		else if (rule->access == ACCESS_WRITE || is_in_hidden(plan, rule))
			sbpl_add(out, "allow file-read*", tree_filter(plan, rule), rule->path);
	}
	for (size_t i = 1; i < plan->rule_count; i++)
		if (plan->rules[i].access == ACCESS_HIDDEN && !is_in_hidden(plan, &plan->rules[i]))
			sbpl_add(out, "deny file-read*", NAME, plan->rules[i].path);
}

/* Here ENOENT would be wrong: Node's recursive mkdir makes the parent and tries again, for ever. */
static void add_writing(struct sbpl *out, const struct plan *plan)
{
	for (size_t i = 1; i < plan->rule_count; i++) {
		const struct path_rule *rule = &plan->rules[i];

		if (rule->access == ACCESS_HIDDEN)
			sbpl_add(out, "deny file-write* file-clone", TREE, rule->path);
		else if (rule->access == ACCESS_WRITE)
			sbpl_add(out, "allow file-write* file-clone", tree_filter(plan, rule),
				 rule->path);
		else if (is_in_hidden(plan, rule))
			sbpl_add(out, "allow file-clone", "(subpath @)", rule->path);
		else
			sbpl_add(out, "deny file-write*", TREE, rule->path);
	}
}

/* Collects path and the directories above it, as far as they have the given access. */
static void collect_upward(struct strv *found, const struct plan *plan, const char *path,
			   enum access access)
{
	AUTO_FREE char *at = xstrdup(path);

	for (char *slash; (slash = strrchr(at, '/')); *slash = '\0')
		if (path_rules_governing(plan, at)->access == access && !strv_add_new(found, at))
			return;
}

static void add_ancestors(struct sbpl *out, const struct plan *plan)
{
	AUTO_STRV struct strv names = { 0 }, listed = { 0 };

	for (size_t i = 1; i < plan->rule_count; i++) {
		const struct path_rule *rule = &plan->rules[i];

		if (rule->access != ACCESS_HIDDEN || !is_in_hidden(plan, rule))
			collect_upward(&names, plan, rule->path, ACCESS_HIDDEN);
	}
	STRV_EACH(name, &names)
		sbpl_add(out, "allow file-read-metadata", NAME, name);
	/* Bun opens every directory above the code that it runs. */
	collect_upward(&listed, plan, plan->cwd, ACCESS_HIDDEN);
	STRV_EACH(dir, &plan->directories)
		if (strcmp(dir, plan->marker_dir) != 0)
			collect_upward(&listed, plan, dir, ACCESS_HIDDEN);
	STRV_EACH(dir, &listed) {
		const struct path_rule *rule = path_rules_governing(plan, dir);

		if (rule->restriction == RESTRICTION_HOME || rule->restriction == RESTRICTION_NONE)
			sbpl_add(out, "allow file-read-data", NAME, dir);
	}
}

/* uv and bun install a package by cloning its directory out of their cache. */
static void add_clones(struct sbpl *out, const struct plan *plan)
{
	for (size_t i = 1; i < plan->rule_count; i++)
		if (plan->rules[i].access == ACCESS_WRITE &&
		    !path_rules_may_hold_hidden(plan, plan->rules[i].path))
			sbpl_add(out, "allow file-clone", "(subpath @)", plan->rules[i].path);
}

/* A hidden match keeps its metadata, so that git can see that a tracked one is unchanged. */
static void add_patterns(struct sbpl *out, const struct plan *plan)
{
	for (size_t i = 0; i < plan->pattern_count; i++) {
		const struct path_pattern *pattern = &plan->patterns[i];
		AUTO_FREE char *regex = sbpl_glob_regex(pattern->dir, pattern->glob);
		AUTO_FREE char *filter =
			xasprintf("(require-all (subpath @) (regex \"%s\"))", regex);
		const char *head = "deny file-write*";

		if (pattern->origin.restriction == RESTRICTION_BLANK)
			head = LOOKS_ABSENT;
		else if (pattern->access == ACCESS_HIDDEN)
			head = "deny file-read-data file-read-xattr file-write* file-clone";
		sbpl_add(out, head, filter, pattern->dir);
	}
}

/* Seatbelt cannot show other content, so a `blank` file loses even the name that hiding leaves. */
static void add_blanks(struct sbpl *out, const struct plan *plan)
{
	for (size_t i = 1; i < plan->rule_count; i++) {
		const struct path_rule *rule = &plan->rules[i];

		if (rule->access == ACCESS_HIDDEN && rule->restriction == RESTRICTION_BLANK)
			sbpl_add(out, LOOKS_ABSENT, TREE, rule->path);
	}
}

/*
 * Forbids renaming the ancestors of protected paths, and writable roots too: a root that was
 * replaced by a symbolic link would redirect the next run.
 */
static void add_pins(struct sbpl *out, const struct plan *plan)
{
	AUTO_STRV struct strv pins = { 0 };

	for (size_t i = 1; i < plan->rule_count; i++) {
		const char *path = plan->rules[i].path;
		AUTO_FREE char *parent = path_parent(path);

		/* A file with a writable prefix is saved by renaming a sibling over it. */
		collect_upward(&pins, plan, strv_has(&plan->prefixes, path) ? parent : path,
			       ACCESS_WRITE);
	}
	STRV_EACH(dir, &plan->pinned)
		collect_upward(&pins, plan, dir, ACCESS_WRITE);
	STRV_EACH(pin, &pins)
		sbpl_add(out, "deny file-write-unlink file-write-create file-link", NAME, pin);
}

static void add_port(struct sbpl *out, int port)
{
	AUTO_FREE char *filter = xasprintf("(remote tcp \"localhost:%d\")", port);

	sbpl_add(out, "allow network-outbound", filter, NULL);
}

static void add_services(struct sbpl *out, const struct plan *plan)
{
	STRV_EACH(service, &plan->services) {
		int len = (int)strcspn(service, "*");
		AUTO_FREE char *filter = xasprintf("(global-name%s \"%.*s\")",
						   service[len] ? "-prefix" : "", len, service);

		sbpl_add(out, "allow mach-lookup mach-register", filter, NULL);
	}
}

static void add_ports(struct sbpl *out, const struct plan *plan, int proxy_port)
{
	for (size_t i = 0; i < plan->dev_port_count; i++)
		add_port(out, plan->dev_ports[i]);
	add_port(out, proxy_port);
	for (size_t i = 0; i < plan->local_port_count; i++)
		add_port(out, plan->local_ports[i]);
}

static bool may_hold_sockets(const struct plan *plan, const struct path_rule *rule)
{
	return rule->access == ACCESS_WRITE && !path_below(MACOS_TMP, rule->path) &&
	       !(plan->darwin_temp && path_below(plan->darwin_temp, rule->path));
}

/* File rules do not stop connect() to a unix socket, so hidden paths get network rules too. */
static void add_sockets(struct sbpl *out, const struct plan *plan)
{
	static const char local[] = "(local unix-socket (subpath @))";
	static const char remote[] = "(remote unix-socket (subpath @))";
	AUTO_STRV struct strv roots = { 0 };

	for (size_t i = 1; i < plan->rule_count; i++) {
		const struct path_rule *rule = &plan->rules[i];

		if (may_hold_sockets(plan, rule)) {
			strv_add(&roots, rule->path);
			sbpl_add(out, "allow network-outbound", remote, rule->path);
		} else if (rule->access == ACCESS_HIDDEN && path_below_any(rule->path, &roots)) {
			sbpl_add(out, "deny network-outbound", remote, rule->path);
		}
	}
	STRV_EACH(socket, &plan->sockets)
		sbpl_add(out, "allow network-outbound", remote, socket);
	STRV_EACH(root, &roots)
		sbpl_add(out, "allow network-bind network-inbound", local, root);
}

/*
 * A listener follows its socket's file, so in a shared directory no socket, and no directory that
 * could hold one, may be moved, linked or replaced. That also forbids removing it, which is the
 * same operation. Scripts must be able to remove what `mktemp -d` made, and Foundation its own.
 */
static void pin_sockets_in(struct sbpl *out, const struct plan *plan, const char *dir)
{
	static const char *const removable[] = { "tmp.*", "TemporaryItems" };
	static const char head[] = "deny file-write-unlink file-link";
	AUTO_BUF struct buf where = { 0 };
	AUTO_STRV struct strv roots = { 0 };

	buf_adds(&where, "(subpath @)");
	for (size_t i = 1; i < plan->rule_count; i++) {
		const char *path = plan->rules[i].path;

		if (!may_hold_sockets(plan, &plan->rules[i]) || !path_below(path, dir) ||
		    path_below_any(path, &roots))
			continue;
		strv_add(&roots, path);
		buf_addf(&where, " (require-not (subpath (param \"PATH_%zu\")))",
			 sbpl_parameter(out, path));
	}
	AUTO_FREE char *sockets = xasprintf("(require-all (vnode-type SOCKET) %s)", where.data);

	for (size_t i = 0; i < ARRAY_LEN(removable); i++) {
		AUTO_FREE char *regex = sbpl_glob_regex(dir, removable[i]);

		buf_addf(&where, " (require-not (regex \"%s\"))", regex);
	}
	AUTO_FREE char *dirs = xasprintf("(require-all (vnode-type DIRECTORY) %s)", where.data);

	sbpl_add(out, head, sockets, dir);
	sbpl_add(out, head, dirs, dir);
}

static void add_shared(struct sbpl *out, const struct plan *plan)
{
	pin_sockets_in(out, plan, MACOS_TMP);
	if (plan->darwin_temp)
		pin_sockets_in(out, plan, plan->darwin_temp);
}

static void add_section(struct sbpl *out, const struct plan *plan, const char *name)
{
	static const struct {
		const char *name;
		void (*add)(struct sbpl *out, const struct plan *plan);
	} sections[] = {
		{ "devices", add_devices },	{ "reading", add_reading },
		{ "writing", add_writing },	{ "shared", add_shared },
		{ "ancestors", add_ancestors }, { "clones", add_clones },
		{ "patterns", add_patterns },	{ "pins", add_pins },
		{ "sockets", add_sockets },	{ "blanks", add_blanks },
		{ "services", add_services },
	};

	for (size_t i = 0; i < ARRAY_LEN(sections); i++) {
		if (!strcmp(name, sections[i].name)) {
			sections[i].add(out, plan);
			return;
		}
	}
	abort();
}

static bool condition_holds(const struct plan *plan, const char *name)
{
	return (!strcmp(name, "trustd") && plan->trustd) ||
	       (!strcmp(name, "keychain") && plan->keychain) ||
	       (!strcmp(name, "clipboard") && plan->clipboard) ||
	       (!strcmp(name, "jvm_attach") && plan->jvm_attach) ||
	       (!strcmp(name, "loopback") && plan->loopback_open) ||
	       (!strcmp(name, "servers") && plan->servers);
}

static void fill_template(struct sbpl *out, const struct plan *plan, int proxy_port)
{
	AUTO_FREE char *text = text_fill(embedded_text("templates/seatbelt.sb"), "@TAG@", out->tag,
					 "@RUN@", plan->run_id, NULL);
	bool skipping = false;

	for (char *rest = text; rest && *rest;) {
		const char *line = strsep(&rest, "\n");
		const char *condition = text_after(line, "@if ");

		if (condition || !strcmp(line, "@end"))
			skipping = condition && !condition_holds(plan, condition);
		else if (skipping || text_after(line, "@#"))
			continue;
		else if (!strcmp(line, "@ports"))
			add_ports(out, plan, proxy_port);
		else if (*line == '@')
			add_section(out, plan, line + 1);
		else
			buf_addf(&out->profile->text, "%s\n", line);
		sbpl_end(out);
	}
}

static int check_patterns(const struct plan *plan, struct error *err)
{
	for (size_t i = 0; i < plan->pattern_count; i++) {
		const struct path_pattern *pattern = &plan->patterns[i];
		AUTO_FREE char *regex = sbpl_glob_regex(pattern->dir, pattern->glob);

		if (strlen(regex) <= SBPL_MAX_STRING)
			continue;
		error_set(err, "%s: '%s' is too long a pattern for macOS", pattern->origin.source,
			  pattern->origin.rule);
		return error_hint(err, "shorten what follows its first wildcard");
	}
	return 0;
}

static int refuse_size(struct error *err)
{
	error_set(err, "the policy and the checkout need more than %d paths in the macOS profile",
		  SEATBELT_MAX_PATHS);
	return error_hint(err, "name directories in 'hide' and 'readonly' rather than what they "
			       "hold, and run 'git worktree prune'");
}

int seatbelt_render(struct seatbelt *profile, const struct plan *plan, int proxy_port,
		    struct error *err)
{
	AUTO_FREE char *tag = xasprintf("(with message \"" SEATBELT_TAG "%s\")", plan->run_id);

	if (plan->rule_count + plan->pattern_count > SEATBELT_MAX_PATHS)
		return refuse_size(err);
	if (check_patterns(plan, err) < 0)
		return -1;
	fill_template(&(struct sbpl){ .profile = profile, .tag = tag }, plan, proxy_port);
	return profile->parameters.len > SEATBELT_MAX_PATHS ? refuse_size(err) : 0;
}

void seatbelt_release(struct seatbelt *profile)
{
	buf_release(&profile->text);
	strv_release(&profile->parameters);
}
