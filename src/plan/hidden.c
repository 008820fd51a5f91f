#include "plan/hidden.h"

#include <errno.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/glob.h"
#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/visible.h"
#include "repo/reader.h"

#define MAX_LINKS_SCANNED 64
#define MAX_TRACKED_SHOWN 500

struct hider {
	struct plan *plan;
	const struct project *project;
	char *account_home; /* where that is not $HOME, or NULL */
};

/* Dotfile managers link single files, so a hidden directory may hold only links to its secrets. */
static void hide_link_targets(struct plan *plan, const char *dir, struct origin origin)
{
	AUTO_DIR DIR *listing = opendir(dir);
	struct dirent *entry;
	struct stat st;

	for (int seen = 0; seen < MAX_LINKS_SCANNED && (entry = dir_next(listing)); seen++) {
		if (entry->d_type != DT_LNK && entry->d_type != DT_UNKNOWN)
			continue;
		AUTO_FREE char *link = path_join(dir, entry->d_name);
		AUTO_FREE char *real = path_real(link);
		if (!path_below(real, plan->home) || path_below(real, dir) ||
		    text_ends(real, ".md"))
			continue;
		if (stat(real, &st) == 0 && S_ISREG(st.st_mode) && !(st.st_mode & S_IXUSR))
			path_rules_set(plan, real, ACCESS_HIDDEN, origin);
	}
}

/* `real` is resolved. */
static void hide_real(struct plan *plan, const char *real, bool may_exist,
		      const struct setting *setting)
{
	AUTO_FREE char *text = xasprintf("hide = %s", setting->value);
	struct origin origin = { text, setting->source, LAYER_PRESET, RESTRICTION_HIDE };

	if (path_below(plan->home, real) || path_below(real, "/dev"))
		return;
	path_rules_set(plan, real, ACCESS_HIDDEN, origin);
	if (may_exist)
		hide_link_targets(plan, real, origin);
}

static void note_links(struct plan *plan, const char *path, const char *real)
{
	if (strcmp(path, real) != 0)
		free(path_resolve(path, &plan->secret_links, IGNORE_ERROR));
}

/* Whether path is missing, and all that exists of it is spelt as a rule must spell it. */
static bool is_plainly_missing(const char *path)
{
	if (os_is_macos || strstr(path, "/.."))
		return false;
	AUTO_CLOSE int fd = os_open_exact(path, OS_LOOKUP);
	return fd < 0 && errno == ENOENT;
}

/* Most of these are missing, and then cost one look-up. */
static void hide_usual(const struct hider *hider, const struct setting *setting)
{
	AUTO_FREE char *path = project_path(hider->project, setting->value);
	bool is_missing = is_plainly_missing(path);
	AUTO_FREE char *real = is_missing ? path_clean(path) : path_real(path);

	note_links(hider->plan, path, real);
	hide_real(hider->plan, real, !is_missing, setting);
}

/*
 * Hides a path that a variable or git's config names. That may be anything, even /tmp or the
 * working directory. A path in a hidden directory gets no rule of its own, which would keep it
 * hidden when a `read` line or `state = host` opens that directory.
 */
static void hide_other(const struct hider *hider, const char *path, const struct setting *setting)
{
	struct plan *plan = hider->plan;
	AUTO_FREE char *real = path_real(path);
	const struct path_rule *rule = path_rules_governing(plan, real);

	note_links(plan, path, real);
	if (path_same(rule->path, real) || path_below(hider->project->repo.cwd, real) ||
	    path_below(hider->project->repo.common_dir, real))
		return;
	if (rule->access != ACCESS_HIDDEN || rule->restriction == RESTRICTION_HOME ||
	    path_below(plan->root, rule->path))
		hide_real(plan, real, true, setting);
}

static void hide_elsewhere(const struct hider *hider, const struct setting *setting)
{
	const struct moves *moves = &hider->project->presets.moves;

	for (size_t i = 0; i < moves->len; i++) {
		const struct move *move = &moves->items[i];
		const char *rest = text_after(move->usual, setting->value);
		AUTO_FREE char *path = move_apply(move, setting->value);

		if (path || (rest && *rest == '/' && setting->key == KEY_HIDE))
			hide_other(hider, path ? path : move->actual, setting);
	}
	if (hider->account_home && text_after(setting->value, "~/")) {
		AUTO_FREE char *path = path_join(hider->account_home, setting->value + 2);

		if (file_exists(path))
			hide_other(hider, path, setting);
	}
}

static void each_hide(const struct hider *hider, const struct policy *policy,
		      void (*hide)(const struct hider *, const struct setting *))
{
	SETTINGS_EACH(setting, &policy->settings, KEY_HIDE)
		if (setting->layer == LAYER_PRESET && !glob_has_magic(setting->value))
			hide(hider, setting);
	PRESETS_EACH(preset, &hider->project->presets)
		SETTINGS_EACH(setting, &preset->settings, KEY_REAL_STATE)
			hide(hider, setting);
}

/* ssh and others ignore $HOME. The user database can be slow, so a usual home does not ask it. */
static char *other_account_home(const char *home)
{
	const char *name = env_value("USER"), *rest = text_after(home, "/home/");

	if (!rest)
		rest = text_after(home, "/Users/");
	if (getuid() ? name && rest && !strcmp(name, rest) : !strcmp(home, "/root"))
		return NULL;
	const struct passwd *account = getpwuid(getuid());
	AUTO_FREE char *real =
		account && *account->pw_dir == '/' ? path_real(account->pw_dir) : NULL;
	return real && !path_same(real, home) ? mem_take(&real) : NULL;
}

/* Runs with another home or other XDG variables keep their logins and caches in these. */
static void hide_other_runs(const struct hider *hider, const char *usual, const char *own)
{
	const char *homes[] = { hider->plan->home, hider->account_home };
	const struct origin origin = ORIGIN_BUILT_IN("projbox's own state");

	for (size_t i = 0; i < ARRAY_LEN(homes) && homes[i]; i++) {
		AUTO_FREE char *path = path_join(homes[i], usual);
		bool matters = !path_same(path, own) && (i == 0 || file_exists(path));
		AUTO_FREE char *real = matters ? path_real(path) : NULL;

		if (real && !path_same(real, own))
			path_rules_set(hider->plan, real, ACCESS_HIDDEN, origin);
	}
}

/* A login lies at the top of the real state, or beside the settings that are carried. */
static void hide_logins(const struct hider *hider, const struct preset *agent)
{
	SETTINGS_EACH(setting, &agent->settings, KEY_ANY) {
		bool carried = keys[setting->key].group == GROUP_IMPORT;

		if (!carried && setting->key != KEY_REAL_STATE)
			continue;
		const char *usual = carried ? setting->parts->path : setting->value;
		AUTO_FREE char *place = project_locate(hider->project, usual);
		AUTO_FREE char *dir = carried ? path_parent(place) : xstrdup(place);
		SETTINGS_EACH(login, &agent->settings, KEY_LOGIN) {
			AUTO_FREE char *path = path_join(dir, path_base(login->value));
			AUTO_FREE char *real = path_real(path);

			if (path_below(real, hider->plan->root) && file_is_dir(dir))
				hide_real(hider->plan, real, true,
					  &(struct setting){ .value = path,
							     .source = login->source });
		}
	}
}

/* The first word of a shell command, less its quotes, and with its plain variables expanded. */
static char *shell_word(const char *at)
{
	struct buf word = { 0 };

	for (char quote = 0; *at && (quote || !strchr(" \t;&|", *at)); at++) {
		if (quote ? *at == quote : *at == '"' || *at == '\'') {
			quote = (char)(quote ? 0 : *at);
		} else if (*at == '$' && quote != '\'') {
			size_t braced = at[1] == '{', len = strspn(at + 1 + braced, TEXT_WORD);
			AUTO_FREE char *name = xstrndup(at + 1 + braced, len);

			buf_adds(&word, env_value(name) ? env_value(name) : "");
			at += braced + len;
			at += braced && at[1] == '}';
		} else {
			at += *at == '\\' && !quote && at[1];
			buf_addc(&word, *at);
		}
	}
	return buf_detach(&word);
}

/* As in "store --file X", "store --file=X" and "!git credential-store --file X". */
static char *store_file(const char *helper)
{
	const char *store = strstr(helper, "store "),
		   *option = store ? strstr(store, " --file") : NULL;

	if (!option)
		return NULL;
	option += strlen(" --file");
	return shell_word(option + strspn(option, " \t="));
}

static char *secret_file(const struct gitconfig *config, const struct gitconfig_entry *entry)
{
	const char *name = strrchr(entry->key, '.');

	if (entry->local || !name)
		return NULL;
	if (text_after(entry->key, "credential.") && !strcmp(name, ".helper"))
		return store_file(entry->value);
	if (!text_after(entry->key, "http."))
		return NULL;
	if (text_among(name, ".cookiefile .sslkey .proxysslkey"))
		return xstrdup(entry->value);
	if (!text_among(name, ".sslcert .proxysslcert"))
		return NULL;
	/* Without a key of its own, a client certificate's file holds the key too. */
	AUTO_FREE char *key =
		xasprintf("%.*skey", (int)(strlen(entry->key) - strlen("cert")), entry->key);
	return gitconfig_get_users(config, key) ? NULL : xstrdup(entry->value);
}

/* The checkout could point a link of its own at any file, and so have that hidden. */
static char *locate_git_secret(const struct repo *repo, const char *spelt)
{
	AUTO_FREE char *path = spelt && *spelt ? repo_expand(repo, spelt, repo->root) : NULL;
	AUTO_STRV struct strv links = { 0 };
	AUTO_FREE char *real = path ? path_resolve(path, &links, IGNORE_ERROR) : NULL;

	STRV_EACH(link, &links)
		if (path_below(link, repo->root) || path_below(link, repo->common_dir))
			return NULL;
	return real && !file_is_dir(real) ? mem_take(&real) : NULL;
}

static void hide_git_secret(const struct hider *hider, const char *spelt, char *source)
{
	AUTO_FREE char *real = locate_git_secret(&hider->project->repo, spelt);

	if (real)
		hide_other(hider, real, &(struct setting){ .value = real, .source = source });
}

/* The files of passwords, cookies and keys. Every include counts, even one that does not apply. */
static void hide_git_secrets(const struct hider *hider, const struct gitconfig *config)
{
	GITCONFIG_EACH(entry, config) {
		AUTO_FREE char *file = secret_file(config, entry);

		hide_git_secret(hider, file, "your git config");
	}
}

/* git loads a certificate that is set for every server before it talks to any. */
static void warn_of_client_key(struct plan *plan, const struct repo *repo)
{
	const char *certificate = gitconfig_get_users(&repo->config, "http.sslcert");
	const char *key = gitconfig_get_users(&repo->config, "http.sslkey");
	AUTO_FREE char *real =
		certificate ? locate_git_secret(repo, key ? key : certificate) : NULL;

	if (real && path_rules_governing(plan, real)->access == ACCESS_HIDDEN)
		hidden_warn(
			plan, real,
			"and git fails over https without it, unless http.sslCert is set for its "
			"own server's URL alone");
}

void hidden_add(struct plan *plan, const struct project *project, const struct policy *policy)
{
	AUTO_FREE char *account_home = other_account_home(plan->home);
	const struct hider hider = { plan, project, account_home };

	if (account_home && visible_is_own_dir(plan, account_home))
		visible_hide_as_home(plan, policy, account_home);
	each_hide(&hider, policy, hide_usual);
	if (account_home || project->presets.moves.len)
		each_hide(&hider, policy, hide_elsewhere);
	hide_git_secrets(&hider, &project->repo.config);
	hide_git_secrets(&hider, &project->repo.dormant);
	hide_git_secret(&hider, env_value("GIT_SSL_KEY"), "$GIT_SSL_KEY");
	hide_other_runs(&hider, ".local/state/projbox", project->state.root);
	hide_other_runs(&hider, ".cache/projbox", project->state.cache_root);

	/* A worktree that is an agent's real state will be writable, so hide its logins. */
	if (path_rules_governing(plan, plan->root)->restriction != RESTRICTION_HIDE)
		return;
	PRESETS_EACH(preset, &project->presets)
		if (preset != project->agent ||
		    settings_is(&policy->settings, KEY_STATE, "project"))
			hide_logins(&hider, preset);
}

void hidden_warn(struct plan *plan, const char *path, const char *consequence)
{
	AUTO_FREE char *pretty = path_pretty(path, plan->home);
	AUTO_FREE char *remedy = verdict_grant("--read", path, false);
	AUTO_FREE char *text = xasprintf("%s is hidden, %s; %s", pretty, consequence, remedy);

	strv_add_new(&plan->warnings, text);
}

int hidden_show_tracked(struct plan *plan, const struct project *project, struct error *err)
{
	AUTO_STRV struct strv hidden = { 0 };
	AUTO_STRV struct strv same = { 0 };
	AUTO_STRV struct strv changed = { 0 };

	warn_of_client_key(plan, &project->repo);
	for (size_t i = 0; i < plan->rule_count; i++) {
		const struct path_rule *rule = &plan->rules[i];

		if (rule->access == ACCESS_HIDDEN && path_below(rule->path, plan->root) &&
		    rule->restriction == RESTRICTION_HIDE)
			strv_add(&hidden, rule->path);
	}
	if (reader_compare_tracked(&project->repo, &hidden, MAX_TRACKED_SHOWN, &same, &changed,
				   err) < 0)
		return -1;
	/* Only read-only: an agent that guesses a file's content could add it to the index. */
	STRV_EACH(path, &same) {
		const struct path_rule *rule = path_rules_governing(plan, path);

		if (rule->access == ACCESS_HIDDEN)
			path_rules_set(plan, path, ACCESS_READ,
				       (struct origin){ "tracked, and otherwise hidden",
							rule->source, LAYER_PRESET,
							RESTRICTION_NONE });
	}
	STRV_EACH(path, &changed) {
		if (path_rules_governing(plan, path)->access != ACCESS_HIDDEN)
			continue;
		hidden_warn(plan, path, "and git, which tracks other content for it, may stumble");
		break;
	}
	return 0;
}
