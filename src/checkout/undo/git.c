#include "checkout/undo/git.h"

#include <string.h>
#include <unistd.h>

#include "base/os.h"
#include "base/path.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "checkout/parent.h"

/* The command can leave a named pipe where git expects a file. */
#define ASK_TIMEOUT_MS 20000
#define OUTPUT_MAX (256 * MIB)

static int write_file(const char *dir, const char *name, const char *text, struct error *err)
{
	AUTO_FREE char *path = path_join(dir, name);

	return file_replace_exact(path, BUF_OF(text), 0600, err);
}

/* Each is quoted, since a path may hold a newline. */
static int write_alternates(const char *dir, const char *name, const struct strv *alternates,
			    struct error *err)
{
	AUTO_BUF struct buf list = { 0 };

	STRV_EACH(alternate, alternates) {
		buf_addc(&list, '"');
		for (const char *at = alternate; *at; at++)
			buf_addf(&list, "\\%03o", (unsigned char)*at);
		buf_adds(&list, "\"\n");
	}
	return write_file(dir, name, buf_str(&list), err);
}

static bool is_stored_file(const struct entry *entry)
{
	return entry->kind == ENTRY_FILE && entry->place == PLACE_STORE;
}

static void parse_alternates(struct strv *dirs, const char *file, const struct buf *text)
{
	AUTO_FREE char *objects = xstrndup(file, strlen(file) - strlen("/info/alternates"));
	AUTO_STRV struct strv lines = { 0 };

	strv_split(&lines, buf_str(text), "\n");
	STRV_EACH(line, &lines) {
		AUTO_FREE char *joined = path_join(objects, line);

		strv_take(dirs, path_clean(joined));
	}
}

static void list_saved_alternates(struct strv *dirs, const struct undo *undo,
				  const struct snapshot *snapshot)
{
	SNAPSHOT_EACH(entry, snapshot) {
		AUTO_BUF struct buf text = { 0 };

		if (entry->role != ROLE_GIT_OBJECT || entry->place != PLACE_STORE ||
		    entry->size > MIB ||
		    strcmp(entry_git_name(entry), "objects/info/alternates") != 0 ||
		    store_load(undo->store, &entry->id, &text, IGNORE_ERROR) < 0)
			continue;
		AUTO_FREE char *file = undo_locate(undo, entry->path);
		parse_alternates(dirs, file, &text);
	}
}

int git_send_alternates(const struct undo *undo, const struct snapshot *snapshot)
{
	AUTO_FREE char *objects = path_join(undo->common_dir, "objects"),
		       *real = path_real(objects);
	AUTO_FREE char *live = path_join(objects, "info/alternates");
	AUTO_STRV struct strv dirs = { 0 };
	AUTO_BUF struct buf text = { 0 };

	if (undo->has_alternates)
		return 0;
	list_saved_alternates(&dirs, undo, snapshot);
	/* Objects behind a link, as the `repo` tool makes it, are borrowed like an alternate's. */
	if (!path_same(objects, real))
		strv_add(&dirs, real);
	if (file_read_exact(&text, live, MIB, IGNORE_ERROR) == 0)
		parse_alternates(&dirs, live, &text);
	parent_send_list(0, &dirs);
	return dirs.len ? NEEDS_ALTERNATES : 0;
}

/* Those of all git directories go into one: an id means the same in each. */
void git_lay_out_object(const struct undo *undo, const char *dir, const struct entry *entry)
{
	const char *name = text_after(entry_git_name(entry), "objects/");

	if (!entry->git_len || !is_stored_file(entry) || !name || text_after(name, "info/"))
		return;
	AUTO_FREE char *path = path_join(dir, name);
	/* One that is lost matters only if it is needed, and is named then. */
	store_link_out(undo->store, &entry->id, path, IGNORE_ERROR);
}

char *git_lay_out_objects(const struct undo *undo, const struct snapshot *snapshot,
			  struct error *err)
{
	AUTO_FREE char *dir = store_make_scratch(undo->store, err);
	AUTO_STRV struct strv borrowed = { 0 };

	if (!dir)
		return NULL;
	SNAPSHOT_EACH(entry, snapshot)
		git_lay_out_object(undo, dir, entry);
	list_saved_alternates(&borrowed, undo, snapshot);
	return write_alternates(dir, "info/alternates", &borrowed, err) < 0 ? NULL : mem_take(&dir);
}

char *git_lay_out_refs(const struct undo *undo, const struct snapshot *snapshot, struct error *err)
{
	const char *common = undo_name(undo, undo->common_dir);
	AUTO_FREE char *dir = store_make_scratch(undo->store, err);

	SNAPSHOT_EACH(entry, snapshot) {
		bool wanted = dir && is_stored_file(entry) && entry_holds_refs(entry);
		const char *name = wanted ? path_below(entry->path, common) : NULL;

		if (!name || text_after(name, "modules/"))
			continue;
		AUTO_FREE char *path = path_join(dir, name);
		if (store_verify(undo->store, &entry->id, err) < 0 ||
		    store_link_out(undo->store, &entry->id, path, err) < 0)
			return NULL;
	}
	return mem_take(&dir);
}

static int link_refs(const char *view, const char *refs_dir, struct error *err)
{
	static const char *const names[] = { "refs", "logs", "reftable", "packed-refs", "shallow" };

	for (size_t i = 0; refs_dir && i < ARRAY_LEN(names); i++) {
		AUTO_FREE char *real = path_join(refs_dir, names[i]);
		AUTO_FREE char *link = path_join(view, names[i]);

		/* git locks the real packed-refs through the link, even if there is none yet. */
		if (!file_is_link(real) &&
		    (file_exists(real) || !strcmp(names[i], "packed-refs")) &&
		    symlink(real, link) < 0)
			return error_errno(err, "cannot write %s", link);
	}
	AUTO_FREE char *refs = path_join(view, "refs");
	return file_exists(refs) ? 0 : dir_make_exact(refs, err);
}

char *git_view(const struct undo *undo, struct view_of shown, struct error *err)
{
	AUTO_FREE char *view = store_make_scratch(undo->store, err);
	AUTO_FREE char *live = path_join(undo->common_dir, "objects");
	AUTO_FREE char *config = xasprintf(
		"[core]\nrepositoryformatversion = 1\nbare = true\nlogAllRefUpdates = true\n"
		"commitGraph = false\nmultiPackIndex = false\n[extensions]\n%s%s",
		undo->store->id_len == SHA256_LEN ? "objectFormat = sha256\n" : "",
		shown.is_reftable ? "refStorage = reftable\n" : "");
	AUTO_STRV struct strv alternates = { 0 };

	if (shown.objects)
		strv_add(&alternates, shown.objects);
	if (shown.live_objects && file_is_dir(live))
		strv_add(&alternates, live);
	if (!view || write_file(view, "config", config, err) < 0 ||
	    write_file(view, "HEAD", "ref: refs/heads/.invalid\n", err) < 0 ||
	    write_alternates(view, "objects/info/alternates", &alternates, err) < 0 ||
	    link_refs(view, shown.refs, err) < 0)
		return NULL;
	return mem_take(&view);
}

static void read_back(struct buf *text, int fd, size_t max)
{
	off_t size = lseek(fd, 0, SEEK_END);

	if (size > 0)
		content_load(&(struct content){ .fd = fd,
						.size = (size_t)size < max ? (size_t)size : max },
			     text);
}

int git_run(const struct undo *undo, const char *view, const char *const *args, int input,
	    int output, int timeout_ms, struct error *err)
{
	AUTO_CLOSE int errors = os_anonymous_file();
	AUTO_STRV struct strv argv = { 0 };
	AUTO_BUF struct buf said = { 0 };
	struct subprocess_options options = { .argv = &argv,
					      .env = &undo->git_env,
					      .stdio = { input, output, errors },
					      .timeout_ms = timeout_ms };

	if (!undo->git) {
		error_set(err,
			  "there is no git on PATH, outside the places that a sandbox can write");
		return error_hint(err, "install git, or add its directory to PATH");
	}
	if (output < 0 || errors < 0 || lseek(input, 0, SEEK_SET) < 0)
		return error_errno(err, "cannot run git");
	strv_add_all(&argv, GIT_ARGS(undo->git, "--git-dir", view));
	strv_add_all(&argv, args);
	int result = subprocess_run(NULL, &options, err);
	if (result == 0)
		return 0;
	read_back(&said, errors, 800);
	if (said.len)
		error_set(err, "git %s failed: %s", *args, text_trim(said.data));
	return result;
}

int git_input(const struct buf *text)
{
	int fd = os_anonymous_file();

	if (text && fd_write_all(fd, text->data, text->len) < 0)
		fd_close(&fd);
	return fd;
}

int git_ask(const struct undo *undo, const char *view, const char *const *args,
	    const struct buf *input, struct strv *lines, struct error *err)
{
	AUTO_CLOSE int in = git_input(input), output = os_anonymous_file();
	AUTO_BUF struct buf text = { 0 };

	int result = git_run(undo, view, args, in, output, ASK_TIMEOUT_MS, err);
	if (result < 0)
		return result;
	read_back(&text, output, OUTPUT_MAX);
	if (lines)
		strv_split(lines, buf_str(&text), "\n");
	return 0;
}
