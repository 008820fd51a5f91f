#include "agent/sessions.h"

#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"
#include "policy/clone.h"

#define MAX_CANDIDATES 1000
#define MAX_ENTRIES 20000
#define HEAD_BYTES 4096

/* A dash for each UTF-16 unit that is no ASCII letter or digit, as JavaScript would have it. */
static char *dashed(const char *path)
{
	struct buf name = { 0 };

	for (const unsigned char *c = (const unsigned char *)path; *c; c++)
		if (*c < 0x80 && isalnum(*c))
			buf_addc(&name, (char)*c);
		else if (*c < 0x80 || *c >= 0xc0)
			buf_adds(&name, *c >= 0xf0 ? "--" : "-");
	return buf_detach(&name);
}

/* The directory in parent whose marker names dir, or else a name that no other can have. */
static char *marked(const char *parent, const char *marker, const char *dir)
{
	AUTO_WALK struct walk walk = { .order = mem_compare_names, .limit = MAX_CANDIDATES };

	walk_open(&walk, os_open_exact(parent, OS_READ_DIR), parent);
	while (walk_next(&walk)) {
		AUTO_FREE char *path = xasprintf("%s/%s", walk.path.data, marker);
		AUTO_BUF struct buf text = { 0 };

		if (file_read_exact(&text, path, HEAD_BYTES, IGNORE_ERROR) == 0 && text.len &&
		    !strcmp(text_trim(text.data), dir))
			return xstrdup(walk.name);
	}
	return text_digest(dir);
}

char *sessions_place(const struct project *project, const char *path)
{
	const struct repo *repo = &project->repo;
	const char *variable = strstr(path, "/${PROJECT}") ? "/${PROJECT}" : "/${MAIN_PROJECT}";
	const char *at = strstr(path, variable);

	if (!at || !project->agent)
		return xstrdup(path);
	AUTO_FREE char *main = text_ends(repo->common_dir, "/.git") ? path_parent(repo->common_dir)
								    : xstrdup(repo->root);
	const char *dir = strcmp(variable, "/${PROJECT}") ? main : repo->cwd;
	const char *marker = settings_value(&project->agent->settings, KEY_PROJECT_MARKER);
	AUTO_FREE char *parent = xstrndup(path, (size_t)(at - path));
	AUTO_FREE char *real =
		path_below(parent, project->agent_state) ? xstrdup(parent) : path_real(parent);
	AUTO_FREE char *name = marker ? marked(real, marker, dir) : dashed(dir);
	return xasprintf("%s/%s%s", parent, name, at + strlen(variable));
}

struct session {
	char *path;
	int64_t mtime_ns;
};

struct search {
	struct strv steps; /* the pattern, a name at a time */
	char *mention;	   /* what the first line must hold, or NULL */
	struct session *found;
	size_t len, candidates;
};

static void consider(struct search *search, const char *path)
{
	AUTO_CLOSE int fd = os_open_exact(path, OS_READ_FILE);
	char head[HEAD_BYTES + 1] = "";
	struct stat st;

	search->candidates++;
	if (fd < 0 || fstat(fd, &st) < 0 || !S_ISREG(st.st_mode) ||
	    (search->mention && read(fd, head, HEAD_BYTES) < 0))
		return;
	head[strcspn(head, "\n")] = '\0';
	if (!search->mention || strstr(head, search->mention))
		*ARRAY_PUSH(search->found, search->len) =
			(struct session){ xstrdup(path), os_mtime_ns(&st) };
}

/* Names that hold a date then come newest first. */
static int backwards(const void *a, const void *b)
{
	return mem_compare_names(b, a);
}

static void find_sessions(struct search *search, const char *dir)
{
	AUTO_WALK struct walk walk = { .order = backwards, .limit = MAX_ENTRIES };

	walk_open(&walk, os_open_exact(dir, OS_READ_DIR), dir);
	while (search->candidates < MAX_CANDIDATES && walk_next(&walk)) {
		if (fnmatch(search->steps.items[walk.depth - 1], walk.name, 0) != 0)
			continue;
		if (walk.depth < search->steps.len)
			walk_enter(&walk);
		else
			consider(search, walk.path.data);
	}
}

static int newest_first(const void *a, const void *b)
{
	const struct session *one = a, *other = b;

	return (one->mtime_ns < other->mtime_ns) - (one->mtime_ns > other->mtime_ns);
}

void sessions_latest(struct strv *names, const struct project *project,
		     const struct value_parts *line, const char *dir, size_t max)
{
	struct search search = { 0 };

	strv_split(&search.steps, line->words.len ? line->words.items[0] : "*", "/");
	if (line->words.len > 1) {
		AUTO_JSON json_t *cwd = json_string(project->repo.cwd);
		AUTO_FREE char *quoted = json_dumps(cwd, JSON_ENCODE_ANY);

		search.mention =
			xasprintf("\"%s\":%s", line->words.items[1], quoted ? quoted : "\n");
	}
	if (search.steps.len)
		find_sessions(&search, dir);
	if (search.len)
		qsort(search.found, search.len, sizeof(*search.found), newest_first);
	for (size_t i = 0; i < search.len; i++) {
		if (i < max)
			strv_add(names, path_below(search.found[i].path, dir));
		free(search.found[i].path);
	}
	free(search.found);
	free(search.mention);
	strv_release(&search.steps);
}

bool sessions_are_resumed(const struct project *project)
{
	const struct settings *preset = &project->agent->settings;

	return !settings_last(preset, KEY_RESUME_ARGS) ||
	       project_has_argument(project, KEY_RESUME_ARGS);
}

/* A copy has its source's time. Another live run may be about to add to it. */
void sessions_remove_copies(const struct project *project, const struct value_parts *line,
			    const char *from, const char *to)
{
	AUTO_STRV struct strv names = { 0 }, runs = { 0 };
	struct stat source, copy;

	state_list_live(&runs, project->state.dir);
	if (runs.len <= 1)
		sessions_latest(&names, project, line, to, MAX_CANDIDATES);
	STRV_EACH(name, &names) {
		AUTO_FREE char *theirs = path_join(from, name), *ours = path_join(to, name);

		if (stat(theirs, &source) == 0 && lstat(ours, &copy) == 0 &&
		    os_mtime_ns(&copy) == os_mtime_ns(&source) && copy.st_size == source.st_size)
			file_remove_exact(ours, IGNORE_ERROR);
	}
}

/*
 * Whether a session is newer than the run's directory, which last changed at launch. Copies from
 * outside keep their older times.
 */
static bool wrote_session(const struct project *project, const struct plan *plan)
{
	SETTINGS_EACH(line, &project->agent->settings, KEY_CARRY_SESSIONS) {
		AUTO_FREE char *spelt = project_path(project, line->parts->destination);
		AUTO_FREE char *dir = sessions_place(project, spelt);
		AUTO_STRV struct strv names = { 0 };
		struct stat launch, session;

		sessions_latest(&names, project, line->parts, dir, 1);
		AUTO_FREE char *path = names.len ? path_join(dir, names.items[0]) : NULL;
		if (path && lstat(path, &session) == 0 && lstat(plan->shared_dir, &launch) == 0 &&
		    os_mtime_ns(&session) >= os_mtime_ns(&launch))
			return true;
	}
	return false;
}

void sessions_report(const struct project *project, const struct policy *policy,
		     const struct plan *plan)
{
	const struct preset *agent = project->agent;
	const char *words = agent ? settings_value(&agent->settings, KEY_RESUME) : NULL;
	const char *command = agent ? settings_value(&agent->settings, KEY_COMMAND) : NULL;
	AUTO_FREE char *clone =
		plan->clone ? xasprintf("--clone=%s ", plan->clone->name) : xstrdup("");

	/* Under `wrap`, the command that the agent itself has printed works. */
	if (project->speaks_acp || project_has_argument(project, KEY_BATCH_ARGS) ||
	    (project->options->is_wrapped && !plan->clone))
		return;
	if (words && command && !project->options->quiet &&
	    settings_is(&policy->settings, KEY_STATE, "project") && wrote_session(project, plan))
		notice("the session is kept inside; to resume it: projbox %s%s%s %s", clone,
		       project->options->automatic ? "--auto " : "", command, words);
}
