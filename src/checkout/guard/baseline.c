#include "checkout/guard/baseline.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "plan/path_rules.h"
#include "repo/gitdir.h"

/* Past these, a file is compared by its stamp, and a directory counts as unexamined. */
#define MAX_FILE_BYTES (4 * MIB)
#define MAX_ENTRIES 1000

/*
 * The file holds strings that end with NUL: the checkouts, an empty one, the rules, an empty one,
 * and then the fields of each entry.
 */
#define MAX_PUBLISHED_BYTES (256 * MIB)

enum field { FIELD_KEY, FIELD_VALUE, FIELD_DIR, FIELD_PATH, FIELD_COUNT };

static const struct coverage *own_coverage(const struct guard *guard)
{
	struct coverage *coverage = &guard->baseline->own;
	const struct plan *plan = guard->plan;

	if (coverage->checkouts.len)
		return coverage;
	strv_add_all(&coverage->checkouts, strv_items(&plan->checkouts));
	for (size_t i = 0; i < plan->rule_count; i++) {
		const struct path_rule *rule = &plan->rules[i];
		bool writable =
			path_rules_is_writable(plan, rule->path) ||
			(i && path_rules_can_be_created(plan, rule) && !file_exists(rule->path));

		strv_take(&coverage->rules, xasprintf("%c%s", writable ? '+' : '-', rule->path));
	}
	return coverage;
}

/* Of the rules above a path, the last is the deepest. */
static bool covers(const struct coverage *coverage, const char *dir, const char *path)
{
	if (!path_below_any(dir, &coverage->checkouts))
		return false;
	for (size_t i = coverage->rules.len; i-- > 0;)
		if (path_below(path, coverage->rules.items[i] + 1))
			return *coverage->rules.items[i] == '+';
	return true;
}

static void add_entry(struct baseline *baseline, const char *key, const struct buf *value,
		      const char *dir, const char *path)
{
	json_t *entry = json_pack("[oooo]", json_string_nocheck(key),
				  json_stringn_nocheck(buf_str(value), value->len),
				  json_string_nocheck(dir), json_string_nocheck(path));

	json_object_set_new_nocheck(baseline->files, key, entry);
}

int baseline_inherit(const struct guard *guard, int fd, struct error *err)
{
	struct baseline *baseline = guard->baseline;
	const char *string, *fields[FIELD_COUNT];
	AUTO_BUF struct buf text = { 0 };
	AUTO_STRV struct strv strings = { 0 };

	if (file_read_opened(&text, fd, "another run's baseline", MAX_PUBLISHED_BYTES, err) < 0)
		return -1;
	strv_split_nul(&strings, buf_str(&text), text.len);
	struct order in = { .next = strv_items(&strings) };
	struct coverage *other = ARRAY_PUSH(baseline->others, baseline->other_count);
	while ((string = order_optional(&in)))
		strv_add(&other->checkouts, string);
	while ((string = order_optional(&in)))
		strv_add(&other->rules, string);
	while (*in.next) {
		for (int i = 0; i < FIELD_COUNT; i++)
			fields[i] = order_text(&in);
		/* An entry that this run does not guard would go stale, and be passed on. */
		if (covers(own_coverage(guard), fields[FIELD_DIR], fields[FIELD_PATH]))
			add_entry(baseline, fields[FIELD_KEY], BUF_OF(fields[FIELD_VALUE]),
				  fields[FIELD_DIR], fields[FIELD_PATH]);
	}
	return 0;
}

int baseline_publish(const struct guard *guard, int fd, struct error *err)
{
	const struct coverage *own = own_coverage(guard);
	AUTO_BUF struct buf text = { 0 };

	STRV_EACH(checkout, &own->checkouts)
		buf_addf(&text, "%s%c", checkout, '\0');
	buf_addc(&text, '\0');
	STRV_EACH(rule, &own->rules)
		buf_addf(&text, "%s%c", rule, '\0');
	buf_addc(&text, '\0');
	JSON_MEMBERS_EACH(key, entry, guard->baseline->files)
		for (size_t i = 0; i < FIELD_COUNT; i++)
			buf_addf(&text, "%s%c", json_string_value(json_array_get(entry, i)), '\0');
	if (fd_write_all(fd, text.data, text.len) < 0)
		return error_errno(err, "cannot write the baseline of the run");
	return 0;
}

/* One key has the directory's inode, the other its path. */
static void make_keys(struct strv *made, const struct checked_dir *checked, const char *path)
{
	AUTO_FREE char *file = gitdir_config_name(path);
	const char *below = path_below(file, checked->dir);
	AUTO_FREE char *name = below ? xstrdup(below) : roots_at_launch(checked->scan->guard, file);
	struct stat st = { 0 };

	lstat(checked->dir, &st);
	strv_take(made, xasprintf("%" PRIx64 " %s", (uint64_t)st.st_ino, name));
	strv_take(made, xasprintf("%s//%s", checked->dir, name));
}

struct buf baseline_get(const struct checked_dir *checked, const char *path)
{
	const json_t *found = NULL;
	AUTO_STRV struct strv made = { 0 };

	make_keys(&made, checked, path);
	STRV_EACH(key, &made)
		found = found ? found : json_object_get(checked->scan->guard->baseline->files, key);
	const json_t *value = json_array_get(found, FIELD_VALUE);
	return (struct buf){ (char *)json_string_value(value), json_string_length(value), 0 };
}

void baseline_set(const struct checked_dir *checked, const char *path, const struct buf *value)
{
	struct baseline *baseline = checked->scan->guard->baseline;
	AUTO_STRV struct strv made = { 0 };

	if (baseline->admits && !baseline->admits(checked->dir, path))
		return;
	for (size_t i = 0; i < baseline->other_count; i++)
		if (covers(&baseline->others[i], checked->dir, path))
			return;
	make_keys(&made, checked, path);
	STRV_EACH(key, &made)
		add_entry(baseline, key, value, checked->dir, path);
}

static bool add_link(struct buf *print, const char *path)
{
	char target[PATH_MAX];
	ssize_t len = readlink(path, target, sizeof(target));

	if (len > 0)
		buf_addf(print, "link %zd %.*s ", len, (int)len, target);
	return len > 0;
}

bool baseline_has_link(const struct checked_dir *checked, const char *path)
{
	AUTO_BUF struct buf print = { 0 };

	if (!add_link(&print, path))
		return file_errno_is_missing();
	if (checked->scan->learning) {
		baseline_set(checked, path, &print);
		return true;
	}
	/* baseline_has_content() has the target's print follow the link's. */
	const char *known = baseline_get(checked, path).data;
	return known && text_after(known, print.data);
}

/* Returns false if it cannot be examined. `count` is of the entries that it has met. */
static bool add_content(struct buf *print, struct scan_access *scan, const char *path, int levels,
			size_t *count)
{
	AUTO_FREE char *real =
		add_link(print, path) ? scan_access_resolve(scan, path, NULL) : xstrdup(path);
	AUTO_STRV struct strv entries = { 0 };
	struct stat st;

	if (!real || ++*count > MAX_ENTRIES)
		return false;
	if (!guard_agent_writes(scan->guard, real)) {
		AUTO_FREE char *at_launch = roots_at_launch(scan->guard, real);

		buf_addf(print, "outside %s", at_launch);
		return true;
	}
	if (lstat(real, &st) < 0)
		return file_errno_is_missing();
	if (!S_ISDIR(st.st_mode)) {
		file_add_fingerprint(print, real, &st, MAX_FILE_BYTES);
		return true;
	}
	if (!levels || scan_access_list(scan, &entries, real) < 0)
		return false;
	STRV_EACH(entry, &entries) {
		if (text_ends(entry, ".sample"))
			continue;
		buf_addf(print, "/%s/", path_base(entry));
		if (!add_content(print, scan, entry, levels - 1, count))
			return false;
	}
	buf_adds(print, "//");
	return true;
}

bool baseline_has_content(const struct checked_dir *checked, const char *path, int levels)
{
	AUTO_BUF struct buf print = { 0 };
	struct stat st;

	/* What cannot be examined passes only for as long as its own inode is untouched. */
	if (!add_content(&print, checked->scan, path, levels, &(size_t){ 0 })) {
		if (lstat(path, &st) < 0)
			return false;
		buf_addf(&print, " unexamined %" PRIx64, file_stamp_of(&st));
	}
	if (checked->scan->learning) {
		baseline_set(checked, path, &print);
		return true;
	}
	const char *known = baseline_get(checked, path).data;
	const char *rest = known ? text_after(known, buf_str(&print)) : NULL;

	/* A hook that can no longer be executed does less than it did. */
	return rest && (!*rest || !strcmp(rest, FINGERPRINT_EXECUTABLE));
}
