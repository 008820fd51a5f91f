#include "checkout/undo/git.h"

#include <string.h>
#include <unistd.h>

#include "base/os.h"
#include "base/path.h"
#include "base/subprocess.h"
#include "base/text.h"

/* The command can leave a named pipe where git expects a file. */
#define ASK_TIMEOUT_MS 20000
#define OUTPUT_MAX (256 * MIB)

void git_init(struct git *git, struct store *store, const struct save *save,
	      const struct undo_setup *setup)
{
	*git = (struct git){ .program = setup->git, .store = store, .save = save };
	env_set(&git->env, "LD_LIBRARY_PATH", setup->library_path);
	env_set(&git->env, "HOME", "/dev/null");
	env_set(&git->env, "GIT_CONFIG_NOSYSTEM", "1");
	env_set(&git->env, "GIT_ATTR_NOSYSTEM", "1");
	env_set(&git->env, "GIT_NO_REPLACE_OBJECTS", "1");
}

static char *new_dir(struct git *git, struct error *err)
{
	const char *scratch = store_scratch(git->store, err);
	AUTO_FREE char *dir = scratch ? xasprintf("%s/git-%zu", scratch, ++git->views) : NULL;

	return dir && dir_make_exact(dir, err) == 0 ? mem_take(&dir) : NULL;
}

static int write_file(const char *dir, const char *name, const char *text, struct error *err)
{
	AUTO_FREE char *path = path_join(dir, name);

	return file_replace_exact(path, &(struct buf){ (char *)text, strlen(text), 0 }, 0600, err);
}

/* Quoted, since a path may hold a newline. */
static void add_alternate(struct buf *list, const char *dir)
{
	buf_addc(list, '"');
	for (; *dir; dir++)
		buf_addf(list, "\\%03o", (unsigned char)*dir);
	buf_adds(list, "\"\n");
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

static void list_saved_alternates(struct strv *dirs, const struct git *git,
				  const struct snapshot *snapshot)
{
	SNAPSHOT_EACH(entry, snapshot) {
		AUTO_BUF struct buf text = { 0 };

		if (entry->role != ROLE_GIT_OBJECT || entry->place != PLACE_STORE ||
		    entry->size > MIB ||
		    strcmp(entry_git_name(entry), "objects/info/alternates") != 0 ||
		    store_load(git->store, &entry->id, &text, IGNORE_ERROR) < 0)
			continue;
		AUTO_FREE char *file = save_locate(git->save, entry->path);
		parse_alternates(dirs, file, &text);
	}
}

void git_list_alternates(struct strv *dirs, const struct git *git, const struct snapshot *snapshot)
{
	AUTO_FREE char *live = path_join(git->save->common_dir, "objects/info/alternates");
	AUTO_BUF struct buf text = { 0 };

	list_saved_alternates(dirs, git, snapshot);
	if (file_read_exact(&text, live, MIB, IGNORE_ERROR) == 0)
		parse_alternates(dirs, live, &text);
}

/* Those of all git directories go into one: an id means the same in each. */
int git_add_objects(struct git *git, const struct snapshot *snapshot, struct error *err)
{
	AUTO_FREE char *dir = git->objects ? NULL : new_dir(git, err);
	AUTO_BUF struct buf alternates = { 0 };

	if (!dir)
		return git->objects ? 0 : -1;
	SNAPSHOT_EACH(entry, snapshot) {
		const char *name = entry->git_len && entry->kind == ENTRY_FILE
					   ? text_after(entry_git_name(entry), "objects/")
					   : NULL;
		AUTO_FREE char *path = name ? path_join(dir, name) : NULL;
		struct error missing;

		/* One that is lost matters only if it is needed, and is named then. */
		if (name && entry->place == PLACE_STORE && !text_after(name, "info/"))
			store_link_out(git->store, &entry->id, path, &missing);
	}
	AUTO_STRV struct strv borrowed = { 0 };
	list_saved_alternates(&borrowed, git, snapshot);
	STRV_EACH(objects, &borrowed)
		add_alternate(&alternates, objects);
	if (write_file(dir, "info/alternates", buf_str(&alternates), err) < 0)
		return -1;
	git->objects = mem_take(&dir);
	return 0;
}

char *git_lay_out_refs(struct git *git, const struct snapshot *snapshot, struct error *err)
{
	const char *common = save_name(git->save, git->save->common_dir);
	AUTO_FREE char *dir = new_dir(git, err);

	SNAPSHOT_EACH(entry, snapshot) {
		bool wanted = dir && entry->kind == ENTRY_FILE && entry->place == PLACE_STORE &&
			      (entry->role == ROLE_GIT_REFS || entry->role == ROLE_GIT_HEAD);
		const char *name = wanted ? path_below(entry->path, common) : NULL;

		if (!name || text_after(name, "modules/"))
			continue;
		AUTO_FREE char *path = path_join(dir, name);
		if (store_verify(git->store, &entry->id, err) < 0 ||
		    store_link_out(git->store, &entry->id, path, err) < 0)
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

char *git_view(struct git *git, const char *refs_dir, bool reftable, bool live_objects,
	       struct error *err)
{
	AUTO_FREE char *view = new_dir(git, err);
	AUTO_FREE char *live = path_join(git->save->common_dir, "objects");
	AUTO_FREE char *config = xasprintf(
		"[core]\nrepositoryformatversion = 1\nbare = true\nlogAllRefUpdates = true\n"
		"commitGraph = false\nmultiPackIndex = false\n[extensions]\n%s%s",
		git->save->id_len == SHA256_LEN ? "objectFormat = sha256\n" : "",
		reftable ? "refStorage = reftable\n" : "");
	AUTO_BUF struct buf alternates = { 0 };

	if (git->objects)
		add_alternate(&alternates, git->objects);
	if (live_objects && !file_is_link(live) && file_is_dir(live))
		add_alternate(&alternates, live);
	if (!view || write_file(view, "config", config, err) < 0 ||
	    write_file(view, "HEAD", "ref: refs/heads/.invalid\n", err) < 0 ||
	    write_file(view, "objects/info/alternates", buf_str(&alternates), err) < 0 ||
	    link_refs(view, refs_dir, err) < 0)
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

int git_run(const struct git *git, const char *view, const char *const *args,
	    const struct buf *input, int output, int timeout_ms, struct error *err)
{
	AUTO_CLOSE int in = os_anonymous_file(), errors = os_anonymous_file();
	AUTO_STRV struct strv argv = { 0 };
	AUTO_BUF struct buf said = { 0 };
	struct subprocess_options options = { .argv = &argv,
					      .env = &git->env,
					      .stdio = { in, output, errors },
					      .timeout_ms = timeout_ms };

	if (!git->program) {
		error_set(err,
			  "there is no git on PATH, outside the places that a sandbox can write");
		return error_hint(err, "install git, or add its directory to PATH");
	}
	if (output < 0 || in < 0 || errors < 0 ||
	    (input && fd_write_all(in, input->data, input->len) < 0) || lseek(in, 0, SEEK_SET) < 0)
		return error_errno(err, "cannot run git");
	strv_add_all(&argv, GIT_ARGS(git->program, "--git-dir", view));
	strv_add_all(&argv, args);
	int result = subprocess_run(NULL, &options, err);
	if (result == 0)
		return 0;
	read_back(&said, errors, 800);
	if (said.len)
		error_set(err, "git %s failed: %s", *args, text_trim(said.data));
	return result;
}

int git_ask(const struct git *git, const char *view, const char *const *args,
	    const struct buf *input, struct strv *lines, struct error *err)
{
	AUTO_CLOSE int output = os_anonymous_file();
	AUTO_BUF struct buf text = { 0 };

	int result = git_run(git, view, args, input, output, ASK_TIMEOUT_MS, err);
	if (result < 0)
		return result;
	read_back(&text, output, OUTPUT_MAX);
	if (lines)
		strv_split(lines, buf_str(&text), "\n");
	return 0;
}
