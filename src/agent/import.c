#include "agent/import.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "agent/briefing.h"
#include "agent/mirror.h"
#include "agent/sessions.h"
#include "base/copy.h"
#include "base/glob.h"
#include "base/json.h"
#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"
#include "plan/path_rules.h"
#include "policy/variables.h"

/* For each line. */
#define MAX_FILE_BYTES (16 * MIB)
#define MAX_TOTAL_BYTES (256 * MIB)
#define MAX_ENTRIES 10000
#define MAX_DEPTH 16

/* Of the files that hold settings, and not a skill's text or code. */
#define SETTINGS_ENDINGS ".json .jsonc .toml .yaml .yml .env"

/* One line being applied. */
struct job {
	const struct project *project;
	const struct policy *policy;
	const struct plan *plan;
	enum key_id key;
	const struct value_parts *line;
	struct mirror *mirror; /* of the state or cache directory that holds the destination */
	size_t entries, bytes;
	char *planted; /* the copy of the last directory that an agent's link may have led to */
};

static int leave_out(const struct job *job, const char *path, const char *why)
{
	AUTO_FREE char *name = path_pretty(path, job->plan->home);

	notice("%s was not copied into the sandbox: %s", name, why);
	return 0;
}

static bool is_readable(const struct job *job, const char *real)
{
	const struct path_verdict verdict = path_rules_decide(job->plan, real);

	return verdict.access != ACCESS_HIDDEN &&
	       (!verdict.rule || verdict.rule->kind != PATH_SCRATCH);
}

/* Removes path, or else the link or file that the agent left in place of a directory above it. */
static int clear_way(const char *base, const char *path, struct error *err)
{
	AUTO_FREE char *step = xstrdup(path);
	struct stat st;

	for (char *slash = step + strlen(base); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		if (lstat(step, &st) == 0 && !S_ISDIR(st.st_mode))
			return file_remove_exact(step, err);
		*slash = '/';
	}
	return file_remove_exact(path, err);
}

/* The copy of a file gets its time, so that the next launch need not read either. */
static int replace(const char *to, const struct content *content, const struct stat *source,
		   struct error *err)
{
	AUTO_FREE char *parent = path_parent(to);
	AUTO_CLOSE int dir = dir_open_made_exact(parent, err);
	char random[RUN_ID_LEN + 1];

	if (dir < 0)
		return CONTENT_UNWRITABLE;
	text_random_hex(random, sizeof(random));
	AUTO_FREE char *temporary = xasprintf(".projbox-%s", random);
	AUTO_CLOSE int fd = file_copy_at(content, dir, temporary, NULL);
	if (fd >= 0 && source) {
		int64_t ns = os_mtime_ns(source);

		fchmod(fd, 0600 | (source->st_mode & 0100));
		futimens(fd, (struct timespec[]){ { .tv_nsec = UTIME_OMIT },
						  { ns / SECOND_NS, ns % SECOND_NS } });
	}
	if (fd >= 0 && renameat(dir, temporary, dir, path_base(to)) == 0)
		return 0;
	error_errno(err, "cannot write %s", to);
	unlinkat(dir, temporary, 0);
	return fd < 0 ? fd : CONTENT_UNWRITABLE;
}

/* Fails as file_copy_at() does. */
static int store(const char *base, const char *to, const struct content *content,
		 const struct stat *source, struct error *err)
{
	int result = replace(to, content, source, err);

	if (result == CONTENT_UNWRITABLE && clear_way(base, to, err) == 0)
		result = replace(to, content, source, err);
	if (result < 0)
		error_hint(err, "%s is the sandbox's own; make it writable, or remove it", base);
	return result;
}

int import_store(const char *base, const char *to, const struct buf *text, struct error *err)
{
	const struct content content = { buf_str(text), .size = text->len };

	return store(base, to, &content, NULL, err) < 0 ? -1 : 0;
}

static bool is_current(const struct job *job, const struct stat *source, const char *to)
{
	AUTO_CLOSE int dir = dir_open_parent(to);
	struct stat copy;

	if (dir < 0 || fstatat(dir, path_base(to), &copy, AT_SYMLINK_NOFOLLOW) < 0 ||
	    !S_ISREG(copy.st_mode))
		return false;
	if (job->key != KEY_CARRY)
		return os_mtime_ns(&copy) >= os_mtime_ns(source);
	return os_mtime_ns(&copy) == os_mtime_ns(source) && copy.st_size == source->st_size;
}

/* The object in a file, or an empty one. */
static json_t *load_object(const char *path)
{
	AUTO_JSON json_t *value = json_read_exact(path, MAX_FILE_BYTES);

	return json_is_object(value) ? json_incref(value) : json_object();
}

/*
 * Applies to `inside` what the user changed between `before`, which may be NULL, and `now`, and
 * restores members that it lacks. All else stays as it was set inside.
 */
static void merge_changes(json_t *inside, json_t *before, json_t *now)
{
	JSON_MEMBERS_EACH(name, value, before) {
		if (!json_object_get(now, name))
			json_object_del(inside, name);
	}
	JSON_MEMBERS_EACH(name, value, now) {
		json_t *own = json_object_get(inside, name), *old = json_object_get(before, name);

		if (json_is_object(own) && json_is_object(value))
			merge_changes(own, old, value);
		else if (!own || !json_equal(old, value))
			json_object_set_new(inside, name, json_deep_copy(value));
	}
}

/* What was last carried is kept out of the sandbox's sight, to tell who changed a member. */
static int store_merged(const struct job *job, const char *to, json_t *now, struct error *err)
{
	AUTO_FREE char *id = xasprintf("%s\n%s", to, job->plan->root);
	AUTO_FREE char *record = state_file_for(job->project->state.dir, "carried", id);
	AUTO_JSON json_t *before = load_object(record);
	AUTO_JSON json_t *inside = load_object(to);
	AUTO_JSON json_t *merged = json_deep_copy(inside);
	AUTO_BUF struct buf text = { 0 };

	merge_changes(merged, before, now);
	json_add_line(&text, merged, JSON_INDENT(2));
	if (!json_equal(merged, inside) && import_store(job->mirror->base, to, &text, err) < 0)
		return -1;
	buf_resize(&text, 0);
	json_add_line(&text, now, JSON_INDENT(2));
	return json_equal(before, now) ? 0 : file_replace_exact(record, &text, 0600, err);
}

/* Sessions, and the files that members are picked from, grow with use. */
static size_t max_file_bytes(const struct job *job)
{
	bool grows = job->key == KEY_CARRY_SESSIONS ||
		     (job->key == KEY_CARRY_JSON && job->line->words.len);

	return grows ? MAX_TOTAL_BYTES : MAX_FILE_BYTES;
}

/* One file of a line. */
struct file {
	const char *from, *real, *to;
	struct stat st;
	size_t depth; /* below the line's source */
};

/* A source that cannot be read is no error. */
static int store_file(const struct job *job, const struct file *file, const struct content *content,
		      struct error *err)
{
	int result = store(job->mirror->base, file->to, content, &file->st, err);

	if (result == CONTENT_UNREADABLE)
		return leave_out(job, file->real, strerror(err->code));
	mirror_stamp(job->mirror, file->to);
	return result < 0 ? -1 : 0;
}

/* A session only grows, so a copy that is not the start of its source went on inside too. */
static int carry_session(const struct job *job, const struct file *file, struct buf *text,
			 struct error *err)
{
	AUTO_BUF struct buf own = { 0 };

	redact_mask_tokens(text);
	file_read_exact(&own, file->to, MAX_TOTAL_BYTES, IGNORE_ERROR);
	redact_mask_tokens(&own);
	if (own.len <= text->len && !memcmp(buf_str(&own), buf_str(text), own.len))
		return store_file(job, file, &(struct content){ buf_str(text), .size = text->len },
				  err);
	return leave_out(job, file->real,
			 "that session went on inside too, and stays as it is there");
}

/* The user may have let the sandbox read the source, or some of its secrets. */
static int redact_settings(const struct job *job, const struct file *file, struct buf *text,
			   struct strv *withheld, struct error *err)
{
	AUTO_REDACT_OPTIONS struct redact_options options = { 0 };
	AUTO_BUF struct buf redacted = { 0 };
	const char *name = job->key == KEY_CARRY_JSON			    ? ".json"
			   : file->depth || glob_has_magic(job->line->path) ? file->from
									    : job->line->path;

	variables_spare(&options, &job->policy->settings);
	SETTINGS_EACH(selector, &job->policy->settings, KEY_OWN_SECRET)
		strv_add(&options.spared, selector->value);
	STRV_EACH(member, &job->line->words)
		strv_take(&options.spared, xasprintf("/%s", member));
	if (is_readable(job, file->real))
		strv_add(&options.spared, "*");
	int result = redact_text(&redacted, name, text, &options, withheld, err);
	buf_move(text, &redacted);
	return result;
}

static void name_withheld(const struct job *job, const struct file *file,
			  const struct strv *withheld)
{
	AUTO_FREE char *name = path_pretty(file->from, job->plan->home);
	AUTO_FREE char *list = strv_join(withheld, ", ");
	AUTO_FREE char *word = text_shell_word(file->real);

	if (withheld->len && job->mirror->base == job->project->agent_state)
		notice("the sandbox's copy of %s lacks the secrets in %.300s; to let one in: "
		       "projbox "
		       "allow --pass NAME, or all of them: projbox allow --read %s",
		       name, list, word);
}

static int carry_settings(const struct job *job, const struct file *file, struct buf *text,
			  struct error *err)
{
	const struct strv *members = &job->line->words;
	AUTO_JSON json_t *users = members->len ? project_pick(job->project, text, members) : NULL;
	AUTO_STRV struct strv withheld = { 0 };
	AUTO_BUF struct buf old = { 0 };

	/* The members that were not listed may be secrets. */
	if (members->len && !json_is_object(users))
		return leave_out(job, file->real, "it is not a JSON object");
	if (users) {
		buf_resize(text, 0);
		json_add_line(text, users, JSON_INDENT(2));
	}
	if (redact_settings(job, file, text, &withheld, err) < 0)
		return leave_out(job, file->real, err->text);
	AUTO_FREE char *digest = text_digest(buf_str(text));
	AUTO_JSON json_t *object =
		job->key == KEY_CARRY_JSON ? json_loads(buf_str(text), 0, NULL) : NULL;
	/* A file that cannot be merged, as for its comments, is copied whole. */
	enum key_id key = job->key == KEY_CARRY_JSON && !json_is_object(object) ? KEY_CARRY_REDACTED
										: job->key;
	bool is_new = mirror_add(job->mirror, file->to, file->from, key, digest);
	if (is_new)
		name_withheld(job, file, &withheld);
	if (key == KEY_CARRY_JSON)
		return store_merged(job, file->to, object, err);
	if (file_read_exact(&old, file->to, MAX_FILE_BYTES, err) == 0 &&
	    (buf_equal(&old, text) || (key == KEY_CARRY_NEWER && !is_new)))
		return 0;
	return store_file(job, file, &(struct content){ buf_str(text), .size = text->len }, err);
}

static bool holds_settings(const struct job *job, const struct file *file)
{
	const char *ending = strrchr(path_base(file->from), '.');

	if (job->key == KEY_CARRY_JSON || job->key == KEY_CARRY_REDACTED)
		return true;
	return job->key != KEY_CARRY_SESSIONS && ending &&
	       text_among(ending, file->depth > 1 ? ".env" : SETTINGS_ENDINGS);
}

static int carry_file(const struct job *job, struct file *file, struct error *err)
{
	bool is_settings = holds_settings(job, file);
	AUTO_BUF struct buf text = { 0 };

	if (!is_settings) {
		mirror_add(job->mirror, file->to, file->from, job->key, NULL);
		if (is_current(job, &file->st, file->to))
			return 0;
	}
	AUTO_CLOSE int fd = os_open_exact(file->real, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	if (fd < 0 || fstat(fd, &file->st) < 0)
		return leave_out(job, file->real, strerror(errno));
	const struct content content = { .fd = fd, .size = (uint64_t)file->st.st_size };
	if (content.size > max_file_bytes(job)) {
		AUTO_FREE char *large = xasprintf("it is over %zu MiB", max_file_bytes(job) / MIB);

		return leave_out(job, file->real, large);
	}
	if (!is_settings && job->key != KEY_CARRY_SESSIONS)
		return store_file(job, file, &content, err);
	if (content_load(&content, &text) < 0)
		return leave_out(job, file->real, strerror(errno));
	return (is_settings ? carry_settings : carry_session)(job, file, &text, err);
}

/*
 * An earlier launch may have copied what is now hidden. It is removed once, and a record says so,
 * since what the agent writes there afterwards is its own.
 */
static int remove_copy(const struct job *job, const char *to, const char *record, struct error *err)
{
	if (file_exists(record))
		return 0;
	if (clear_way(job->mirror->base, to, err) < 0)
		return -1;
	return file_replace_exact(record, &(struct buf){ 0 }, 0600, err);
}

static bool is_over_limit(const struct job *job)
{
	return job->entries > MAX_ENTRIES || job->bytes > MAX_TOTAL_BYTES;
}

/* The walk's path is the destination. `dirs` has the resolved source of each directory it is in. */
static int carry_entry(struct job *job, struct walk *walk, struct strv *dirs, struct error *err)
{
	AUTO_FREE char *from =
		dirs->len ? path_join(dirs->items[dirs->len - 1], walk->name) : xstrdup(walk->name);
	const char *to = walk->path.data;
	AUTO_STRV struct strv links = { 0 };
	struct stat st;

	if (lstat(from, &st) < 0)
		return 0;
	/* Below the top, the directory is resolved already. */
	bool resolved = walk->depth > 0 && !S_ISLNK(st.st_mode);
	AUTO_FREE char *real = resolved ? xstrdup(from) : path_resolve(from, &links, err);
	if (!real || (!resolved && lstat(real, &st) < 0) ||
	    !(S_ISREG(st.st_mode) || S_ISDIR(st.st_mode)))
		return 0;
	AUTO_FREE char *digest = text_digest(to);
	AUTO_FREE char *record =
		xasprintf("%s/carried/%s.removed", job->project->state.dir, digest);
	if (path_set_covers(&job->plan->user_hidden, from, real))
		return job->mirror->base == job->project->agent_state
			       ? remove_copy(job, to, record, err)
			       : clear_way(job->mirror->base, to, err);
	unlink(record);
	/* An agent that once could write a dotfiles checkout may have pointed a link at a key. */
	bool is_in_planted = job->planted && path_below(to, job->planted);
	bool is_planted =
		is_in_planted || !path_steps_are_trusted(&links, &job->project->writable.roots,
							 &job->project->state);
	if (is_planted && !is_readable(job, real))
		return leave_out(job, from, "an agent could have made the link that leads to it");
	if (S_ISREG(st.st_mode)) {
		job->bytes += (size_t)st.st_size > max_file_bytes(job) ? 0 : (size_t)st.st_size;
		return carry_file(job, &(struct file){ from, real, to, st, walk->depth }, err);
	}
	if (walk->depth == MAX_DEPTH)
		return leave_out(job, real, "it is more than 16 directories deep");
	if (is_planted && !is_in_planted)
		mem_replace(&job->planted, xstrdup(to));
	if (walk_enter_fd(walk, os_open_exact(real, O_RDONLY | O_DIRECTORY)))
		strv_add(dirs, real);
	return 0;
}

static int carry_path(struct job *job, const char *from, const char *to, struct error *err)
{
	AUTO_WALK struct walk walk = { .revisits = true };
	AUTO_STRV struct strv dirs = { 0 };

	walk_start(&walk, AT_FDCWD, from, to);
	int result = carry_entry(job, &walk, &dirs, err);
	while (result == 0 && !is_over_limit(job) && walk_next(&walk)) {
		job->entries += !walk.is_leaving;
		if (walk.is_leaving)
			strv_remove(&dirs, dirs.len - 1);
		else if (strcmp(walk.name, ".git") != 0)
			result = carry_entry(job, &walk, &dirs, err);
	}
	mem_replace(&job->planted, NULL);
	return result;
}

/* A pattern in the source's last name carries each match, under its own name. */
static int carry_matches(struct job *job, const char *from, const char *to, struct error *err)
{
	AUTO_FREE char *from_dir = path_parent(from);
	AUTO_FREE char *to_dir = path_parent(to);
	AUTO_GLOB_RESULT struct glob_result found = { 0 };

	if (!glob_has_magic(path_base(job->line->path)))
		return carry_path(job, from, to, err);
	glob_expand(&found, from_dir, path_base(from));
	STRV_EACH(match, &found.matches) {
		AUTO_FREE char *target = path_join(to_dir, path_base(match));

		job->entries++;
		if (!is_over_limit(job) && carry_path(job, match, target, err) < 0)
			return -1;
	}
	return 0;
}

static int carry_sessions(struct job *job, const char *from, const char *to, struct error *err)
{
	AUTO_FREE char *real = path_real(from);
	AUTO_STRV struct strv names = { 0 };

	if (!sessions_are_resumed(job->project)) {
		sessions_remove_copies(job->project, job->line, real, to);
		return 0;
	}
	sessions_latest(&names, job->project, job->line, real, SESSIONS_CARRIED);
	STRV_EACH(name, &names) {
		AUTO_FREE char *source = path_join(from, name);
		AUTO_FREE char *target = path_join(to, name);

		if (job->bytes < MAX_TOTAL_BYTES && carry_path(job, source, target, err) < 0)
			return -1;
	}
	return 0;
}

static int carry_line(struct job *job, struct error *err)
{
	const struct project *project = job->project;
	AUTO_FREE char *to = project_path(project, job->line->destination);
	AUTO_FREE char *from = project_locate(project, job->line->path);

	if (!path_below(to, job->mirror->base))
		return 0;
	mem_replace(&from, sessions_place(project, from));
	mem_replace(&to, sessions_place(project, to));
	if (job->key == KEY_CARRY_SESSIONS)
		return carry_sessions(job, from, to, err);
	if (carry_matches(job, from, to, err) < 0)
		return -1;
	if (is_over_limit(job))
		leave_out(job, from, "part of it is past 10000 files or 256 MiB");
	return 0;
}

static int fill(const struct job *blank, struct error *err)
{
	const struct project *project = blank->project;
	AUTO_STRV struct strv merged = { 0 };
	AUTO_JSON json_t *nothing = json_object();

	mirror_prune(blank->mirror, &merged);
	STRV_EACH(to, &merged)
		if (store_merged(blank, to, nothing, err) < 0)
			return -1;
	SETTINGS_EACH(setting, &blank->policy->settings, KEY_ANY) {
		struct job job = *blank;

		job.key = setting->key;
		job.line = setting->parts;
		if (keys[job.key].group == GROUP_IMPORT && carry_line(&job, err) < 0)
			return -1;
	}
	if (blank->mirror->base != project->agent_state)
		return 0;
	SETTINGS_EACH(line, &project->agent->settings, KEY_STATE_FILE) {
		AUTO_FREE char *to = project_path(project, line->parts->path);
		AUTO_FREE char *text = strv_join(&line->parts->words, " ");

		if (path_below(to, project->agent_state) &&
		    import_store(project->agent_state, to, BUF_OF(text), err) < 0)
			return -1;
	}
	if (briefing_store(project, blank->policy, blank->plan, err) < 0)
		return -1;
	SETTINGS_EACH(line, &project->agent->settings, KEY_BRIEF_FILE) {
		AUTO_FREE char *briefed = project_path(project, line->value);

		mirror_stamp(blank->mirror, briefed);
	}
	return 0;
}

static int import_into(const char *base, struct job blank, struct error *err)
{
	struct mirror mirror;

	mirror_open(&mirror, blank.project, blank.plan, base);
	blank.mirror = &mirror;
	int result = fill(&blank, err);
	return mirror_close(&mirror, result < 0 ? IGNORE_ERROR : err) < 0 ? -1 : result;
}

static bool is_within(const char *path, const char *dir)
{
	return dir && path_below(path, dir) && !path_same(path, dir);
}

int import_in(const struct project *project, const struct policy *policy, const struct plan *plan,
	      struct error *err)
{
	const struct job blank = { .project = project, .policy = policy, .plan = plan };

	SETTINGS_EACH(setting, &policy->settings, KEY_ANY) {
		AUTO_FREE char *to = keys[setting->key].group == GROUP_IMPORT
					     ? project_path(project, setting->parts->destination)
					     : NULL;

		if (!to || is_within(to, project->agent_state) ||
		    is_within(to, project->state.cache))
			continue;
		error_set(err, "%s: '%s' is not below ${STATE} or ${CACHE}", setting->source,
			  setting->parts->destination);
		return error_hint(err, "write the source first, as in: ~/.tool/rc ${STATE}/rc");
	}
	/* Another launch would take a copy that is not yet recorded for an edit. */
	AUTO_CLOSE int lock = state_lock(&project->state, err);
	if (lock < 0 || import_into(project->state.cache, blank, err) < 0)
		return -1;
	if (!project->agent || settings_is(&policy->settings, KEY_STATE, "host"))
		return 0;
	return import_into(project->agent_state, blank, err);
}

void import_finish(const struct project *project, const struct plan *plan)
{
	AUTO_CLOSE int lock = project->agent ? state_lock(&project->state, IGNORE_ERROR) : -1;
	struct mirror mirror;

	if (lock < 0)
		return;
	mirror_open(&mirror, project, plan, project->agent_state);
	mirror_close(&mirror, IGNORE_ERROR);
}
