#include "checkout/undo/saves.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"

#define NUMBER_LEN 10
#define RECORD_MAX (64 * MIB)

int undo_open(struct undo *undo, struct order *order, struct error *err)
{
	struct checkout checkout = order_checkout(order);
	const char *store_dir = order_text(order);

	undo->root = checkout.root;
	undo->git_dir = checkout.git_dir;
	undo->common_dir = checkout.common_dir;
	undo->excludes = order_text(order);
	undo->git = order_optional(order);
	order_list(order, &undo->git_env);
	undo->has_alternates = order_number(order);
	order_list(order, &undo->precious);
	undo->store = store_open(store_dir, checkout.id_len, err);
	return undo->store ? 0 : -1;
}

bool undo_is_precious(const struct undo *undo, const char *path)
{
	STRV_EACH(pattern, &undo->precious)
		if (fnmatch(pattern, path_base(path), 0) == 0)
			return true;
	return false;
}

bool undo_is_rebuildable(const struct undo *undo, const char *path)
{
	AUTO_STRV struct strv names = { 0 };

	strv_split(&names, path, "/");
	STRV_EACH(name, &names)
		STRV_EACH(pattern, &undo->rebuildable)
			if (fnmatch(pattern, name, 0) == 0)
				return true;
	return false;
}

char *undo_locate(const struct undo *undo, const char *path)
{
	return *path ? path_join(undo->root, path) : xstrdup(undo->root);
}

const char *undo_name(const struct undo *undo, const char *absolute)
{
	const char *below = path_below(absolute, undo->root);

	return below ? below : absolute;
}

int save_adopt(const struct save *save, struct undo *undo, struct error *err)
{
	if (save->problem) {
		*err = *save->problem;
		return -1;
	}
	AUTO_FREE char *git_dir = path_clean(save->git_dir);
	if (!path_same(save->root, undo->root) || !path_same(save->common_dir, undo->common_dir) ||
	    strcmp(git_dir, save->git_dir) != 0 || !path_below(git_dir, save->common_dir)) {
		error_set(err,
			  "%s names directories that are not this checkout's, so nothing was "
			  "restored",
			  save->file);
		return error_hint(
			err,
			"try another run's save; for those that there are: projbox changes --list");
	}
	undo->root = save->root;
	undo->git_dir = save->git_dir;
	undo->common_dir = save->common_dir;
	undo->store->id_len = save->start.len;
	return 0;
}

/* Each is NUMBER-RUN.json. They are numbered, since the clock can be set back. */
static void list_files(struct strv *files, const struct store *store)
{
	AUTO_FREE char *dir = path_join(store->dir, "saves");
	AUTO_STRV struct strv all = { 0 };

	dir_list(&all, dir);
	STRV_EACH(file, &all)
		if (strspn(path_base(file), "0123456789") == NUMBER_LEN &&
		    path_base(file)[NUMBER_LEN] == '-' && text_ends(file, ".json"))
			strv_add(files, file);
}

/* A path need not be UTF-8. */
static void set_path(json_t *record, const char *name, const char *path)
{
	AUTO_FREE char *text = text_percent_encode(path);

	json_set_text(record, name, text);
}

static json_t *encode_checkpoint(const struct checkpoint *checkpoint)
{
	json_t *object =
		json_pack("{sI sI si si sb sb ss}", "number", (json_int_t)checkpoint->number,
			  "time", (json_int_t)checkpoint->time, "kind", checkpoint->kind, "author",
			  checkpoint->author, "ends_turn", checkpoint->ends_turn, "holds_loss",
			  checkpoint->holds_loss, "snapshot", id_format(&checkpoint->snapshot).hex);

	json_set_text(object, "call", checkpoint->call);
	return object;
}

static bool get_flag(const json_t *object, const char *name)
{
	return json_is_true(json_object_get(object, name));
}

/* An undo's save, and one of format 1, list none. */
static void decode_checkpoints(struct save *save, const json_t *list)
{
	JSON_EACH(object, list) {
		struct checkpoint *checkpoint =
			ARRAY_PUSH(save->checkpoints, save->checkpoint_count);

		*checkpoint = (struct checkpoint){
			.number = json_int(object, "number"),
			.time = json_int(object, "time"),
			.kind = (unsigned)json_int(object, "kind") % (CHECKPOINT_END + 1),
			.author = (unsigned)json_int(object, "author") % (AUTHOR_USER + 1),
			.call = xstrdup(json_string_value(json_object_get(object, "call"))),
			.ends_turn = get_flag(object, "ends_turn"),
			.holds_loss = get_flag(object, "holds_loss"),
		};
		id_parse(&checkpoint->snapshot, json_text(object, "snapshot"), save->start.len);
	}
	if (save->checkpoint_count)
		return;
	*ARRAY_PUSH(save->checkpoints, save->checkpoint_count) =
		(struct checkpoint){ 0, save->time, CHECKPOINT_LAUNCH, .snapshot = save->start };
	if (id_is_set(&save->end))
		*ARRAY_PUSH(save->checkpoints, save->checkpoint_count) =
			(struct checkpoint){ 1, save->time, CHECKPOINT_END, .snapshot = save->end };
}

int save_write(struct save *save, const struct undo *undo, struct error *err)
{
	AUTO_JSON json_t *record =
		json_pack("{si sI ss}", "format", SAVE_FORMAT, "time", (json_int_t)save->time,
			  "hash", save->start.len == SHA256_LEN ? "sha256" : "sha1");
	AUTO_BUF struct buf text = { 0 };

	if (!save->file) {
		AUTO_STRV struct strv files = { 0 };

		list_files(&files, undo->store);
		long long last =
			files.len ? strtoll(path_base(files.items[files.len - 1]), NULL, 10) : 0;
		save->file = xasprintf("%s/saves/%0*lld-%s.json", undo->store->dir, NUMBER_LEN,
				       last + 1, save->run);
	}
	json_set_text(record, "command", save->command);
	json_set_text(record, "undoes", save->undoes);
	set_path(record, "worktree", undo->root);
	set_path(record, "git_dir", undo->git_dir);
	set_path(record, "common_dir", undo->common_dir);
	set_path(record, "excludes", undo->excludes);
	json_set_text(record, "start", id_format(&save->start).hex);
	if (id_is_set(&save->end))
		json_set_text(record, "end", id_format(&save->end).hex);
	json_object_set_new(record, "changed", json_boolean(save->changed));
	json_object_set_new(record, "changed_work", json_boolean(save->changed_work));
	json_object_set_new(record, "holds_loss", json_boolean(save->holds_loss));
	json_t *list = json_array();
	for (size_t i = 0; i < save->checkpoint_count; i++)
		json_array_append_new(list, encode_checkpoint(&save->checkpoints[i]));
	json_object_set_new(record, "checkpoints", list);
	json_add_line(&text, record, JSON_COMPACT);
	return file_replace_exact(save->file, &text, 0600, err);
}

static int read_record(struct save *save, struct error *err)
{
	AUTO_JSON json_t *record = json_read_exact(save->file, RECORD_MAX);
	long long format = json_int(record, "format");
	size_t id_len = strcmp(json_text(record, "hash"), "sha256") ? SHA1_LEN : SHA256_LEN;

	save->is_newer = format > SAVE_FORMAT;
	if (save->is_newer) {
		error_set(err, "%s has format %lld, and this projbox reads format %d", save->file,
			  format, SAVE_FORMAT);
		return error_hint(err, "upgrade projbox; nothing stored was changed");
	}
	save->time = json_int(record, "time");
	save->command = xstrdup(json_text(record, "command"));
	save->undoes = xstrdup(json_string_value(json_object_get(record, "undoes")));
	save->root = text_percent_decode(json_text(record, "worktree"));
	save->git_dir = text_percent_decode(json_text(record, "git_dir"));
	save->common_dir = text_percent_decode(json_text(record, "common_dir"));
	save->changed = get_flag(record, "changed");
	save->changed_work =
		get_flag(record, format == 1 || save->undoes ? "changed" : "changed_work");
	save->holds_loss = get_flag(record, "holds_loss");
	id_parse(&save->end, json_text(record, "end"), id_len);
	if (format < 1 || *save->root != '/' || *save->git_dir != '/' || *save->common_dir != '/' ||
	    !id_parse(&save->start, json_text(record, "start"), id_len))
		return store_damaged(save->file, err);
	decode_checkpoints(save, json_object_get(record, "checkpoints"));
	return 0;
}

struct save *saves_list(struct saves *saves, const struct store *store, const char *until)
{
	AUTO_STRV struct strv files = { 0 };

	list_files(&files, store);
	for (size_t i = files.len; i-- > 0;) {
		struct save *save = ARRAY_PUSH(saves->items, saves->len);
		const char *run = path_base(files.items[i]) + NUMBER_LEN + 1;
		struct error err;

		save->file = xstrdup(files.items[i]);
		save->run = xstrndup(run, strcspn(run, "."));
		if (read_record(save, &err) < 0) {
			save->problem = xcalloc(1, sizeof(err));
			*save->problem = err;
		}
		if (until &&
		    (!strcmp(save->run, until) || (!save->problem && path_same(save->root, until))))
			return save;
	}
	return NULL;
}

static bool may_drop(const struct saves *saves, size_t i, const struct strv *live)
{
	STRV_EACH(dir, live)
		if (!strcmp(path_base(dir), saves->items[i].run))
			return false;
	return i > 0 && saves->items[i].file;
}

static void drop(struct save *save)
{
	unlink(save->file);
	save->file = NULL;
}

/* Runs that changed nothing go first, so that they push out no save that is worth having. */
static size_t drop_by_count(struct saves *saves, const struct strv *live, size_t keep)
{
	size_t left = saves->len;

	for (int round = 0; round < 2; round++)
		for (size_t i = saves->len; left > keep && i-- > 0;) {
			struct save *save = &saves->items[i];

			if (may_drop(saves, i, live) &&
			    (round || (id_is_set(&save->end) && !save->changed))) {
				drop(save);
				left--;
			}
		}
	return saves->len - left;
}

void saves_trim(struct store *store, const struct strv *live, size_t keep, uint64_t size)
{
	struct saves saves = { 0 };
	AUTO_JSON json_t *marks = json_object();
	uint64_t bytes = 0;

	if (flock(store->blobs, LOCK_EX | LOCK_NB) < 0)
		return;
	saves_list(&saves, store, NULL);
	for (size_t i = 0; i < saves.len; i++)
		if (saves.items[i].is_newer)
			return;
	/* A sweep reads every snapshot, so a launch that adds nothing is spared it. */
	if (drop_by_count(&saves, live, keep) <= 1 && !store->grew)
		return;
	for (size_t i = 0; i < saves.len; i++) {
		struct save *save = &saves.items[i];

		if (!save->file || save->problem)
			continue;
		AUTO_JSON json_t *before = json_copy(marks);
		uint64_t more = snapshot_mark(store, &save->start, marks);
		more += id_is_set(&save->end) ? snapshot_mark(store, &save->end, marks) : 0;
		if (more && bytes + more > size && may_drop(&saves, i, live)) {
			drop(save);
			json_object_clear(marks);
			json_object_update(marks, before);
		} else {
			bytes += more;
		}
	}
	store_sweep(store, marks);
}
