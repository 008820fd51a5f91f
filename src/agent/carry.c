#include "agent/carry.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/copy.h"
#include "base/glob.h"
#include "base/json.h"
#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/path_rules.h"
#include "policy/variables.h"

#define MAX_FILE_BYTES (16 * MIB)

/* Of the files that hold settings, and not a skill's text or code. */
#define SETTINGS_ENDINGS ".json .jsonc .toml .yaml .yml .env"

int carry_leave_out(const struct carry *job, const char *path, const char *why)
{
	AUTO_FREE char *name = path_pretty(path, job->plan->home);

	notice("%s was not copied into the sandbox: %s", name, why);
	return 0;
}

bool carry_is_readable(const struct carry *job, const char *real)
{
	const struct path_verdict verdict = path_rules_decide(job->plan, real);

	return verdict.access != ACCESS_HIDDEN &&
	       (!verdict.rule || verdict.rule->kind != PATH_SCRATCH);
}

int carry_clear_way(const char *base, const char *path, struct error *err)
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

	if (result == CONTENT_UNWRITABLE && carry_clear_way(base, to, err) == 0)
		result = replace(to, content, source, err);
	if (result < 0)
		error_hint(err, "%s is the sandbox's own; make it writable, or remove it", base);
	return result;
}

int carry_store(const char *base, const char *to, const struct buf *text, struct error *err)
{
	const struct content content = { buf_str(text), .size = text->len };

	return store(base, to, &content, NULL, err) < 0 ? -1 : 0;
}

static bool is_current(const struct carry *job, const struct stat *source, const char *to)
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
int carry_merge(const struct carry *job, const char *to, json_t *now, struct error *err)
{
	AUTO_FREE char *id = xasprintf("%s\n%s", to, job->plan->root);
	AUTO_FREE char *record = state_file_for(job->project->state.dir, "carried", id);
	AUTO_JSON json_t *before = load_object(record);
	AUTO_JSON json_t *inside = load_object(to);
	AUTO_JSON json_t *merged = json_deep_copy(inside);
	AUTO_BUF struct buf text = { 0 };

	merge_changes(merged, before, now);
	json_add_line(&text, merged, JSON_INDENT(2));
	if (!json_equal(merged, inside) && carry_store(job->mirror->base, to, &text, err) < 0)
		return -1;
	buf_resize(&text, 0);
	json_add_line(&text, now, JSON_INDENT(2));
	return json_equal(before, now) ? 0 : file_replace_exact(record, &text, 0600, err);
}

/* Sessions, and the files that members are picked from, grow with use. */
size_t carry_max_bytes(const struct carry *job)
{
	bool grows = job->key == KEY_CARRY_SESSIONS ||
		     (job->key == KEY_CARRY_JSON && job->line->words.len);

	return grows ? CARRY_TOTAL_BYTES : MAX_FILE_BYTES;
}

/* A source that cannot be read is no error. */
static int store_file(const struct carry *job, const struct carried_file *file,
		      const struct content *content, struct error *err)
{
	int result = store(job->mirror->base, file->to, content, &file->st, err);

	if (result == CONTENT_UNREADABLE)
		return carry_leave_out(job, file->real, strerror(err->code));
	mirror_stamp(job->mirror, file->to);
	return result < 0 ? -1 : 0;
}

/* A session only grows, so a copy that is not the start of its source went on inside too. */
static int carry_session(const struct carry *job, const struct carried_file *file, struct buf *text,
			 struct error *err)
{
	AUTO_BUF struct buf own = { 0 };

	redact_mask_tokens(text);
	file_read_exact(&own, file->to, CARRY_TOTAL_BYTES, IGNORE_ERROR);
	redact_mask_tokens(&own);
	if (own.len <= text->len && !memcmp(buf_str(&own), buf_str(text), own.len))
		return store_file(job, file, &(struct content){ buf_str(text), .size = text->len },
				  err);
	return carry_leave_out(job, file->real,
			       "that session went on inside too, and stays as it is there");
}

/* The user may have let the sandbox read the source, or some of its secrets. */
static int redact_settings(const struct carry *job, const struct carried_file *file,
			   struct buf *text, struct strv *withheld, struct error *err)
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
	if (carry_is_readable(job, file->real))
		strv_add(&options.spared, "*");
	int result = redact_text(&redacted, name, text, &options, withheld, err);
	buf_move(text, &redacted);
	return result;
}

static void name_withheld(const struct carry *job, const struct carried_file *file,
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

static int carry_settings(const struct carry *job, const struct carried_file *file,
			  struct buf *text, struct error *err)
{
	const struct strv *members = &job->line->words;
	AUTO_JSON json_t *users = members->len ? project_pick(job->project, text, members) : NULL;
	AUTO_STRV struct strv withheld = { 0 };
	AUTO_BUF struct buf old = { 0 };

	/* The members that were not listed may be secrets. */
	if (members->len && !json_is_object(users))
		return carry_leave_out(job, file->real, "it is not a JSON object");
	if (users) {
		buf_resize(text, 0);
		json_add_line(text, users, JSON_INDENT(2));
	}
	if (redact_settings(job, file, text, &withheld, err) < 0)
		return carry_leave_out(job, file->real, err->text);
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
		return carry_merge(job, file->to, object, err);
	if (file_read_exact(&old, file->to, MAX_FILE_BYTES, err) == 0 &&
	    (buf_equal(&old, text) || (key == KEY_CARRY_NEWER && !is_new)))
		return 0;
	return store_file(job, file, &(struct content){ buf_str(text), .size = text->len }, err);
}

static bool holds_settings(const struct carry *job, const struct carried_file *file)
{
	const char *ending = strrchr(path_base(file->from), '.');

	if (job->key == KEY_CARRY_JSON || job->key == KEY_CARRY_REDACTED)
		return true;
	return job->key != KEY_CARRY_SESSIONS && ending &&
	       text_among(ending, file->depth > 1 ? ".env" : SETTINGS_ENDINGS);
}

int carry_file(const struct carry *job, struct carried_file *file, struct error *err)
{
	bool is_settings = holds_settings(job, file);
	AUTO_BUF struct buf text = { 0 };

	if (!is_settings) {
		mirror_add(job->mirror, file->to, file->from, job->key, NULL);
		if (is_current(job, &file->st, file->to))
			return 0;
	}
	AUTO_CLOSE int fd = os_open_exact(file->real, OS_READ_FILE);
	if (fd < 0 || fstat(fd, &file->st) < 0)
		return carry_leave_out(job, file->real, strerror(errno));
	const struct content content = { .fd = fd, .size = (uint64_t)file->st.st_size };
	if (content.size > carry_max_bytes(job)) {
		AUTO_FREE char *large = xasprintf("it is over %zu MiB", carry_max_bytes(job) / MIB);

		return carry_leave_out(job, file->real, large);
	}
	if (!is_settings && job->key != KEY_CARRY_SESSIONS)
		return store_file(job, file, &content, err);
	if (content_load(&content, &text) < 0)
		return carry_leave_out(job, file->real, strerror(errno));
	return (is_settings ? carry_settings : carry_session)(job, file, &text, err);
}
