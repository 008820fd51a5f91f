#include "policy/seed/dependencies.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/glob.h"
#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"
#include "repo/gitdir.h"

#define MAX_PROPOSED 32
#define MAX_LINKS 10000
#define MAX_MANIFESTS_BYTES MIB

struct search {
	struct settings *proposal;
	const struct project *project;
	struct strv seen;
	size_t budget;
};

static bool is_in_a_home(const struct repo *repo, const char *path)
{
	AUTO_STRV struct strv homes = { 0 };

	strv_split(&homes, USERS_DATA, " ");
	strv_add(&homes, repo->home);
	return path_below_any(path, &homes) && !path_below(repo->home, path);
}

/* Most paths stay in the worktree, which shows without a look at the disk. */
static void consider(struct search *search, const char *dir, const char *word, const char *file)
{
	const struct repo *repo = &search->project->repo;
	AUTO_FREE char *joined = path_expand(word, repo->home, dir), *clean = path_clean(joined);

	if (path_below(clean, repo->root) || search->seen.len == MAX_PROPOSED * MAX_PROPOSED ||
	    !strv_add_new(&search->seen, clean))
		return;
	AUTO_FREE char *top = path_real(clean);
	while (is_in_a_home(repo, top) && !file_exists_in(top, ".git"))
		mem_replace(&top, path_parent(top));
	AUTO_FREE char *source = text_escape(path_below(file, repo->root));
	if (is_in_a_home(repo, top) && !path_below(top, repo->root) && file_exists(clean) &&
	    !settings_find(search->proposal, KEY_LINKED, top))
		settings_add(search->proposal, KEY_LINKED, top, source, LAYER_REPO, IGNORE_ERROR);
}

/* A path is the same word in every such format, as in "file:../lib" or: replace x => ../lib */
static void read_manifest(struct search *search, const char *dir, const char *file)
{
	AUTO_STRV struct strv words = { 0 };
	AUTO_BUF struct buf text = { 0 };

	if (file_read_exact(&text, file, search->budget, IGNORE_ERROR) < 0)
		return;
	search->budget -= text.len;
	strv_split(&words, buf_str(&text), " \t\r\n\"'<>=:,;()[]{}*");
	STRV_EACH(word, &words)
		if (text_after(word, "../") || text_after(word, "~/") ||
		    (*word == '/' && is_in_a_home(&search->project->repo, word)))
			consider(search, dir, word, file);
}

/* npm keeps a scope's packages one level down. */
static void read_links(struct search *search, const char *dir)
{
	AUTO_WALK struct walk walk = { .limit = MAX_LINKS };

	walk_open(&walk, os_open_exact(dir, OS_READ_DIR), dir);
	while (walk_next(&walk)) {
		char target[PATH_MAX] = "";

		if (walk_is_dir(&walk)) {
			if (walk.depth == 1 && *walk.name == '@')
				walk_enter(&walk);
		} else if (readlinkat(walk.dir, walk.name, target, sizeof(target) - 1) > 0) {
			AUTO_FREE char *parent = path_parent(walk.path.data);

			consider(search, parent, target, walk.path.data);
		}
	}
}

static void search_dir(struct search *search, const struct preset *preset, const char *dir)
{
	SETTINGS_EACH(line, &preset->settings, KEY_PATH_FILE) {
		AUTO_GLOB_RESULT struct glob_result found = { 0 };

		glob_expand(&found, dir, line->value);
		STRV_EACH(file, &found.matches)
			read_manifest(search, dir, file);
	}
	SETTINGS_EACH(line, &preset->settings, KEY_PATH_LINKS) {
		AUTO_FREE char *joined = path_join(dir, line->value), *path = path_clean(joined);

		if (path_below(path, search->project->repo.root))
			read_links(search, path);
	}
}

/* A clone that was made with --reference or --shared has no objects without these. */
static void read_alternates(struct search *search, const char *objects)
{
	const struct repo *repo = &search->project->repo;
	AUTO_FREE char *file = path_join(objects, "info/alternates");
	AUTO_STRV struct strv lines = { 0 };
	AUTO_BUF struct buf text = { 0 };

	if (file_read_exact(&text, file, 64 * KIB, IGNORE_ERROR) == 0)
		strv_split(&lines, buf_str(&text), "\n");
	STRV_EACH(line, &lines) {
		AUTO_FREE char *joined = path_join(objects, line), *real = path_real(joined);

		if (search->seen.len >= MAX_PROPOSED || !text_ends(real, "/objects") ||
		    !strv_add_new(&search->seen, real))
			continue;
		if (is_in_a_home(repo, real) && !path_below(real, repo->root))
			settings_add(search->proposal, KEY_LINKED, real, "git's alternates",
				     LAYER_REPO, IGNORE_ERROR);
		read_alternates(search, real);
	}
}

char *dependencies_local_remote(const struct project *project, const char *url)
{
	static const char *const endings[] = { "/.git", "", ".git/.git", ".git" };
	const struct repo *repo = &project->repo;
	const char *local = text_after(url, "file://") ? url + strlen("file://") : url;
	AUTO_FREE char *path = path_expand(local, repo->home, repo->root);

	for (size_t i = 0; !strchr(local, ':') && i < ARRAY_LEN(endings); i++) {
		AUTO_FREE char *dir = xasprintf("%s%s", path, endings[i]), *real = path_real(dir);
		AUTO_FREE char *clean = path_clean(dir);

		if (is_in_a_home(repo, real) && gitdir_has_head(real) &&
		    path_is_trusted(clean, &project->writable.roots, NULL) &&
		    path_is_trusted(real, &project->writable.roots, NULL))
			return path_real(clean);
	}
	return NULL;
}

void dependencies_propose(struct settings *proposal, const struct project *project)
{
	struct search search = { proposal, project, .budget = MAX_MANIFESTS_BYTES };
	AUTO_FREE char *objects = path_join(project->repo.common_dir, "objects");
	size_t before = proposal->len;

	read_alternates(&search, objects);
	PRESETS_EACH(preset, &project->presets) {
		if (preset_is(preset, "base"))
			search_dir(&search, preset, project->repo.root);
		STRV_EACH(dir, &preset->dirs)
			search_dir(&search, preset, dir);
	}
	while (proposal->len > before + MAX_PROPOSED)
		settings_remove(proposal, proposal->len - 1);
	strv_release(&search.seen);
}

bool dependencies_is_shown(const struct policy *policy, const struct project *project,
			   const char *checkout)
{
	SETTINGS_EACH(line, &policy->settings, KEY_ANY) {
		AUTO_FREE char *granted = line->key == KEY_READ || line->key == KEY_WRITE
						  ? project_resolve(project, line->value)
						  : NULL;

		if (granted && path_below(checkout, granted))
			return true;
	}
	return !settings_is(&policy->settings, KEY_HOME, "hidden");
}
