/* Which operation of git or LFS an HTTP request is, by its method and path. */

#include <string.h>

#include "base/text.h"
#include "proxy/inspect/inspection.h"
#include "verdict/request_rules.h"

#define OID_DIGITS 64
#define LFS_ROOT "/info/lfs"

/*
 * In a path, O stands for an object's name, N for a number and I for a lock's id. None can spell
 * "git-receive-pack", so no row reaches into a repository that lies below this one.
 */
struct operation {
	const char *methods, *path;
	const char *query; /* exactly; NULL for none, and "*" for what lists locks */
	enum loan_kind kind;
};

static const struct operation git_operations[] = {
	{ "GET", "/info/refs", "service=git-upload-pack", LOAN_FETCH },
	{ "POST", "/git-upload-pack", NULL, LOAN_FETCH },
	{ "GET", "/info/refs", "service=git-receive-pack", LOAN_PUSH_REFS },
	{ "POST", "/git-receive-pack", NULL, LOAN_PUSH },
	{ "GET HEAD", "/gitlab-lfs/objects/O", NULL, LOAN_LFS_READ },
	{ "PUT", "/gitlab-lfs/objects/O/N", NULL, LOAN_LFS_WRITE },
	{ 0 },
};

static const struct operation lfs_operations[] = {
	{ "POST", "/objects/batch", NULL, LOAN_LFS_BATCH },
	{ "GET HEAD", "/objects/O", NULL, LOAN_LFS_READ },
	{ "PUT", "/objects/O", NULL, LOAN_LFS_WRITE },
	{ "PUT", "/objects/O/N", NULL, LOAN_LFS_WRITE },
	{ "POST", "/objects/O/verify", NULL, LOAN_LFS_WRITE },
	{ "POST", "/objects/verify", NULL, LOAN_LFS_WRITE },
	{ "POST", "/verify", NULL, LOAN_LFS_WRITE },
	{ "GET", "/locks", "*", LOAN_LFS_READ },
	{ "POST", "/locks/verify", NULL, LOAN_LFS_READ },
	{ "POST", "/locks", NULL, LOAN_LFS_WRITE },
	{ "POST", "/locks/I/unlock", NULL, LOAN_LFS_WRITE },
	{ 0 },
};

static bool path_fits(const char *pattern, const char *path)
{
	for (; *pattern; pattern++) {
		size_t len = *pattern == *path;

		if (*pattern == 'O')
			len = strspn(path, "0123456789abcdef") == OID_DIGITS ? OID_DIGITS : 0;
		else if (*pattern == 'N')
			len = strspn(path, "0123456789");
		else if (*pattern == 'I')
			len = strspn(path, "0123456789abcdefABCDEF-");
		if (!len)
			return false;
		path += len;
	}
	return !*path;
}

/* Frameworks let a parameter override a part of the path, so only LFS's own may pass. */
static bool only_lists_locks(const char *query)
{
	AUTO_STRV struct strv parameters = { 0 };

	strv_split(&parameters, query, "&;");
	STRV_EACH(parameter, &parameters) {
		AUTO_FREE char *name = xstrndup(parameter, strcspn(parameter, "="));

		if (!text_among(name, "path id cursor limit refspec"))
			return false;
	}
	return true;
}

static bool query_fits(const char *wanted, const char *query)
{
	if (wanted && !strcmp(wanted, "*"))
		return !*query || only_lists_locks(query + 1);
	return wanted ? *query && !strcmp(query + 1, wanted) : !*query;
}

/* `rest` follows `base` in the request's path, and may be NULL. */
static bool match(struct loan *loan, const struct operation *row, const char *method,
		  const char *base, const char *rest, const char *request_target)
{
	const char *query = request_target + strcspn(request_target, "?");

	for (; rest && row->path; row++)
		if (text_among(method, row->methods) && path_fits(row->path, rest) &&
		    query_fits(row->query, query)) {
			loan->kind = row->kind;
			mem_replace(&loan->request_target, xasprintf("%s%s%s", base, rest, query));
			return true;
		}
	return false;
}

static char *without_slashes(const char *base)
{
	size_t len = strcspn(base, "?#");

	while (len && base[len - 1] == '/')
		len--;
	return xstrndup(base, len);
}

/* What follows base in the request's path, both normalised. The caller frees it. */
static char *path_after(const char *base, const char *request_target)
{
	AUTO_FREE char *path = request_normal_path(request_target);
	AUTO_FREE char *start = *base ? request_normal_path(base) : xstrdup("");

	return path && start ? xstrdup(text_after(path, start)) : NULL;
}

bool git_routes_match(struct loan *loan, const char *base, const char *method,
		      const char *request_target)
{
	AUTO_FREE char *stem = without_slashes(base);
	bool suffixed = text_ends(stem, ".git") && !text_ends(stem, "/.git");

	if (suffixed)
		stem[strlen(stem) - strlen(".git")] = '\0';
	AUTO_FREE char *after = path_after(stem, request_target);
	const char *rest = after;
	if (!rest)
		return false;
	/* ".git" is only ever added: servers redirect to it, and without it may lie another. */
	if (*stem && text_after(rest, ".git")) {
		rest += strlen(".git");
		suffixed = true;
	}
	AUTO_FREE char *root = xasprintf("%s%s", stem, suffixed ? ".git" : "");
	AUTO_FREE char *lfs_root = xasprintf("%s" LFS_ROOT, root);
	return match(loan, git_operations, method, root, rest, request_target) ||
	       match(loan, lfs_operations, method, lfs_root, text_after(rest, LFS_ROOT),
		     request_target);
}

bool git_routes_match_lfs(struct loan *loan, const char *base, const char *method,
			  const char *request_target)
{
	AUTO_FREE char *root = without_slashes(base);
	AUTO_FREE char *rest = path_after(root, request_target);

	return match(loan, lfs_operations, method, root, rest, request_target);
}
