#include "plan/tool_settings.h"

#include <glob.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "plan/copies.h"
#include "plan/hidden.h"
#include "plan/visible.h"
#include "policy/seed/users_files.h"
#include "policy/variables.h"

#define MAX_FILES 512
/* A larger script that is shown anyway is a tool's own, such as nvm.sh, and is not read. */
#define MAX_SHOWN_SCRIPT_BYTES (16 * KIB)
/* In place of a variable, where something else leads the tool to its copy. */
#define NO_VARIABLE "-"

struct showing {
	struct plan *plan;
	const struct project *project;
	struct redact_options options;
	struct strv variables; /* the user's, and what the start-up files have set so far */
	struct strv seen;
};

/* A file to show, and why. */
struct file {
	const char *path;
	const char *name; /* which tells its syntax */
	const char *source;
	const char *variable; /* macOS: what leads its tool to a copy, or NULL */
};

static void show(struct showing *job, const struct file *file);

/* Whether nothing but the hidden home stands in the way, and no line for keys or logins. */
static bool may_show(const struct plan *plan, const char *real)
{
	const struct path_verdict verdict = path_rules_decide(plan, real);

	if (verdict.access == ACCESS_HIDDEN)
		return verdict.origin.restriction == RESTRICTION_HOME;
	return path_below(real, plan->home) != NULL;
}

/* Appends the existing files that a value names, as a shell would expand it. */
static void find_files(struct strv *paths, const struct showing *job, const char *value)
{
	AUTO_FREE char *plain = users_file_expand(value, &job->variables, true);
	glob_t found = { 0 };

	if (strchr("~/{", *plain) && *plain && !strchr(plain, '$'))
		glob(plain, GLOB_BRACE | GLOB_TILDE, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc && i < MAX_FILES; i++)
		if (*found.gl_pathv[i] == '/' && !file_is_dir(found.gl_pathv[i]))
			strv_add(paths, found.gl_pathv[i]);
	globfree(&found);
}

/* A loop's variable stands for all its words, less zsh's qualifiers, which end a word. */
static void note_variable(struct showing *job, const struct node *node)
{
	AUTO_BUF struct buf words = { 0 };

	if (node->kind == NODE_VARIABLE) {
		AUTO_FREE char *value = users_file_expand(node->value, &job->variables, true);

		if (!strchr(value, '$'))
			env_set(&job->variables, node->name, value);
	}
	if (strcmp(node->parent->name, "for") != 0 || node->parent->next != node)
		return;
	for (const struct node *word = node->next; word && word->parent == node->parent;
	     word = word->next)
		buf_addf(&words, "%s%s", words.len ? "," : "{", word->value);
	buf_addc(&words, '}');
	AUTO_FREE char *value = users_file_expand(words.data, &job->variables, true);
	env_set(&job->variables, node->value, value);
}

/* A script is shown as it is, so only if it holds no secret. */
static bool is_plain_script(const struct showing *job, const char *real)
{
	AUTO_BUF struct buf text = { 0 }, copy = { 0 };

	return access(real, X_OK) == 0 && file_read_exact(&text, real, MIB, IGNORE_ERROR) == 0 &&
	       text_after(buf_str(&text), "#!") &&
	       redact_text(&copy, ".sh", &text, &job->options, NULL, IGNORE_ERROR) == 0 &&
	       buf_equal(&text, &copy);
}

/* What a file sources is in its own language. A shell's command has the path as an item. */
static const char *sourced_name(const struct file *file, const struct node *node)
{
	return !node_is_item(node) || text_ends(file->name, "fish") ? file->name : ".sh";
}

static void follow(struct showing *job, const struct file *file, const struct node *node,
		   const char *path, bool is_sourced)
{
	struct plan *plan = job->plan;
	const struct project *project = job->project;
	AUTO_FREE char *real = path_real(path);
	bool is_hidden = path_rules_decide(plan, real).access == ACCESS_HIDDEN;
	struct origin origin = { "named in your settings", file->source, LAYER_PRESET,
				 RESTRICTION_NONE };
	struct stat st;

	if (!is_sourced && *node->value != '!' && redact_is_secret_name(node_named(node)->name)) {
		origin.restriction = RESTRICTION_HIDE;
		if (!is_hidden && path_rules_governing(plan, real)->layer == LAYER_PRESET &&
		    path_below(real, plan->home) && !path_below_any(real, &plan->checkouts))
			path_rules_limit(plan, real, ACCESS_HIDDEN, origin);
		return;
	}
	if (!may_show(plan, real) || (!is_sourced && (!is_hidden || !is_plain_script(job, real))))
		return;
	if (!is_hidden && (stat(real, &st) < 0 || (size_t)st.st_size > MAX_SHOWN_SCRIPT_BYTES))
		return;
	if (is_hidden && !path_is_trusted(file->path, &project->writable.roots, &project->state))
		hidden_warn(plan, real, "since an agent could have written the file that names it");
	else if (is_sourced)
		show(job, &(struct file){ path, sourced_name(file, node), file->source, NULL });
	else if (path_is_trusted(path, &project->writable.roots, &project->state))
		plan_show_copy(plan, path, NULL, origin);
}

static void follow_all(struct showing *job, const struct file *file,
		       const struct document *document)
{
	NODES_EACH(node, document) {
		AUTO_STRV struct strv paths = { 0 }, words = { 0 };

		if (!node->value || !node->parent || node->kind == NODE_COMMENT)
			continue;
		bool is_sourced = text_among(node->parent->name, "source .") &&
				  node->parent->next == node && node_is_item(node);
		is_sourced |= document_is_script(document) && !strcmp(node->name, "source");
		/* A command may follow git's "!", or an alias's name. */
		const char *value = node->value + strspn(node->value, "!");
		if (!strcmp(node->parent->name, "alias") && node_is_item(node))
			value += strcspn(value, "=") + (strchr(value, '=') != NULL);
		if (*node->value == '!')
			strv_split(&words, value, " \";");
		else
			strv_take(&words, xstrndup(value, strcspn(value, is_sourced ? "" : " ")));

		note_variable(job, node);
		STRV_EACH(word, &words)
			if (is_sourced || (strchr("~/$", *word) && !strpbrk(word, "*?[")))
				find_files(&paths, job, word);
		STRV_EACH(path, &paths)
			follow(job, file, node, path, is_sourced);
	}
}

/* An agent that once could write a dotfiles checkout may have pointed a link there at a key. */
static char *resolve(const struct showing *job, const char *path)
{
	AUTO_STRV struct strv links = { 0 };
	AUTO_FREE char *real = file_exists(path) ? path_resolve(path, &links, IGNORE_ERROR) : NULL;

	if (!real || !file_exists(real) || file_is_dir(real) || path_below(real, "/dev") ||
	    (path_rules_decide(job->plan, real).access == ACCESS_HIDDEN &&
	     !path_steps_are_trusted(&links, &job->project->writable.roots, &job->project->state)))
		return NULL;
	if (path_below_any(real, &job->plan->checkouts))
		visible_show_links(job->plan, &links, ORIGIN_BUILT_IN("a link to your settings"));
	return mem_take(&real);
}

static void show(struct showing *job, const struct file *file)
{
	struct origin origin = { "your settings", file->source, LAYER_PRESET, RESTRICTION_HIDE };
	struct plan *plan = job->plan;
	AUTO_FREE char *real = resolve(job, file->path);
	AUTO_DOCUMENT struct document document = { 0 };
	AUTO_BUF struct buf text = { 0 }, copy = { 0 };
	struct error err;

	if (!real || job->seen.len == MAX_FILES || !strv_add_new(&job->seen, real))
		return;
	bool is_read = file_read_exact(&text, real, MIB, &err) == 0 &&
		       document_parse(&document, file->name, &text, &err) == 0 &&
		       redact_document(&copy, &document, &job->options, NULL, &err) == 0;
	/* A copy also keeps out a secret that the user saves during the run. */
	bool is_in_place = is_read && buf_equal(&text, &copy) &&
			   (plan->platform == PLATFORM_MACOS || !path_below(real, plan->home));
	const char *place =
		plan_show_copy(plan, file->path, is_in_place ? NULL : buf_str(&copy), origin);

	if (place && !is_read) {
		AUTO_FREE char *why =
			xasprintf("since its secrets cannot be removed: %s", err.text);

		hidden_warn(plan, real, why);
	} else if (place && !is_in_place && plan->platform == PLATFORM_MACOS) {
		if (!file->variable)
			hidden_warn(plan, real,
				    "since it holds a secret, and its tool runs without it");
		else if (strcmp(file->variable, NO_VARIABLE) != 0)
			env_set(&plan->variables, file->variable, place);
	}
	if (is_read)
		follow_all(job, file, &document);
}

static void show_line(struct showing *job, const struct preset *preset, const struct setting *line)
{
	const struct value_parts *parts = line->parts;
	const char *variable = parts->words.len ? parts->words.items[0] : NULL;
	AUTO_STRV struct strv paths = { 0 };

	/* No warning is due for a tool that is not in use, or that is led to the carried copy. */
	if (!variable && preset_is(preset, "toolchain") &&
	    (!preset->detected || parts->destination))
		variable = NO_VARIABLE;
	users_files_find(&paths, job->project, parts->path);
	STRV_EACH(path, &paths)
		show(job, &(struct file){ path, parts->path, line->source, variable });
}

/* On macOS git takes one file in place of all the user's, with what holds in this checkout. */
static void join_git_config(struct showing *job)
{
	AUTO_FREE char *path = path_join(job->plan->home, ".gitconfig.projbox");
	AUTO_GITCONFIG struct gitconfig config = { 0 };
	AUTO_BUF struct buf text = { 0 }, copy = { 0 };

	GITCONFIG_EACH(entry, &job->project->repo.config)
		if (!entry->local && !text_after(entry->key, "include"))
			gitconfig_add(&config, entry->key, entry->value);
	gitconfig_format(&text, &config);
	redact_text(&copy, "gitconfig", &text, &job->options, NULL, IGNORE_ERROR);
	env_set(&job->plan->variables, "GIT_CONFIG_GLOBAL",
		plan_show_copy(job->plan, path, buf_str(&copy),
			       ORIGIN_BUILT_IN("your git config")));
}

/* The plan has chosen which of these to show, since the checkout's config can name any file. */
static void show_git_config(struct showing *job)
{
	struct plan *plan = job->plan;
	bool has_copy = false;

	STRV_EACH(path, &job->project->repo.config_files) {
		AUTO_FREE char *real = file_exists(path) ? path_real(path) : NULL;

		if (!real || path_rules_decide(plan, real).access == ACCESS_HIDDEN ||
		    path_below_any(real, &plan->checkouts))
			continue;
		show(job, &(struct file){ path, "gitconfig", "your git config", NO_VARIABLE });
		has_copy |= path_rules_governing(plan, real)->text != NULL;
	}
	if (has_copy && plan->platform == PLATFORM_MACOS)
		join_git_config(job);
}

/* The user can also name a shell's start-up file in a variable, or on the command line. */
static void show_named_startup(struct showing *job)
{
	AUTO_STRV struct strv paths = { 0 };
	char *const *command = job->project->options->command;

	STRV_EACH(variable, &job->variables)
		if (text_after(variable, "ENV=") || text_after(variable, "BASH_ENV="))
			find_files(&paths, job, strchr(variable, '=') + 1);
	for (char *const *word = command; word && word[0] && word[1]; word++)
		if (!strcmp(path_base(*command), "bash") &&
		    text_among(*word, "--rcfile --init-file"))
			strv_take(&paths, path_join(job->plan->cwd, word[1]));
	STRV_EACH(path, &paths) {
		AUTO_FREE char *real = path_real(path);

		if (may_show(job->plan, real) && !path_below_any(real, &job->plan->checkouts))
			show(job,
			     &(struct file){ path, ".sh", "your shell's start-up file", NULL });
	}
}

void tool_settings_show(struct plan *plan, const struct project *project,
			const struct policy *policy)
{
	struct showing job = { .plan = plan, .project = project };

	variables_spare(&job.options, &policy->settings);
	env_copy_own(&job.variables);
	show_named_startup(&job);
	PRESETS_EACH(preset, &project->presets)
		SETTINGS_EACH(line, &preset->settings, KEY_ANY)
			if ((line->key == KEY_SETTINGS &&
			     (!preset_is(preset, "agent") || preset == project->agent)) ||
			    (line->key == KEY_CARRY_REDACTED && preset_is(preset, "toolchain")))
				show_line(&job, preset, line);
	show_git_config(&job);
	strv_release(&job.variables);
	strv_release(&job.seen);
	redact_options_release(&job.options);
}
