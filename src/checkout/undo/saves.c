#include "checkout/undo/saves.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"

#define NUMBER_LEN 10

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
	order_list(order, &undo->rebuildable);
	undo->store = store_open(store_dir, checkout.id_len, err);
	return undo->store ? 0 : -1;
}

bool undo_is_precious(const struct undo *undo, const char *path)
{
	return path_has_name_like(path_base(path), &undo->precious);
}

bool undo_is_rebuildable(const struct undo *undo, const char *path)
{
	return path_has_name_like(path, &undo->rebuildable);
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
	json_object_set_new(record, "began_ns", json_integer(save->began_ns));
	json_set_text(record, "command", save->command);
	json_set_text(record, "undoes", save->undoes);
	if (save->undoes)
		json_object_set_new(record, "undoes_after", json_integer(save->undoes_after));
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
	AUTO_JSON json_t *record = json_read_exact(save->file, SAVE_RECORD_MAX);
	long long format = json_int(record, "format");
	size_t id_len = strcmp(json_text(record, "hash"), "sha256") ? SHA1_LEN : SHA256_LEN;

	save->is_newer = format > SAVE_FORMAT;
	if (save->is_newer) {
		error_set(err, "%s has format %lld, and this projbox reads format %d", save->file,
			  format, SAVE_FORMAT);
		return error_hint(err, "upgrade projbox; nothing stored was changed");
	}
	save->time = json_int(record, "time");
	save->began_ns = json_int(record, "began_ns");
	save->command = xstrdup(json_text(record, "command"));
	save->undoes = xstrdup(json_string_value(json_object_get(record, "undoes")));
	save->undoes_after = json_int(record, "undoes_after");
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

struct checkpoint *save_newest(const struct save *save)
{
	return &save->checkpoints[save->checkpoint_count - 1];
}

void saves_follow_move(struct saves *saves, const struct undo *undo)
{
	const char *name = path_below(undo->common_dir, undo->root);

	for (struct save *save = saves->items; name && save < saves->items + saves->len; save++) {
		const char *old = save->problem ? NULL : path_below(save->common_dir, save->root);

		if (!old || strcmp(old, name) != 0 || !path_same(save->git_dir, save->common_dir))
			continue;
		mem_replace((char **)&save->root, xstrdup(undo->root));
		mem_replace((char **)&save->git_dir, xstrdup(undo->common_dir));
		mem_replace((char **)&save->common_dir, xstrdup(undo->common_dir));
	}
}

void saves_release(struct saves *saves)
{
	for (struct save *save = saves->items; saves->len; saves->len--, save++) {
		const void *parts[] = { save->file,	  save->run,	 save->command,
					save->undoes,	  save->root,	 save->git_dir,
					save->common_dir, save->problem, save->checkpoints };

		while (save->checkpoint_count)
			free(save->checkpoints[--save->checkpoint_count].call);
		for (size_t i = 0; i < ARRAY_LEN(parts); i++)
			free((void *)parts[i]);
	}
	free(saves->items);
	saves->items = NULL;
}
