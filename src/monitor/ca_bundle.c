/* Certificates stay opaque here: parsing a system's roots would take longer than a whole launch. */

#include "monitor/ca_bundle.h"

#include <ctype.h>
#include <string.h>

#include "base/cabundle.h"
#include "base/program.h"
#include "base/text.h"

#define PEM_LINE_DIGITS 64

static void add_path(struct strv *paths, const struct project *project, const char *path)
{
	if (!path || !*path)
		return;
	AUTO_FREE char *absolute = path_expand(path, project->repo.home, project->repo.cwd);
	AUTO_FREE char *real = program_resolve_trusted(absolute, &project->writable.roots);
	if (real)
		strv_add_new(paths, real);
}

/* `variables` is space-separated. git's key may also be set for one URL, as http.URL.KEY. */
static void add_users_paths(struct strv *paths, const struct project *project,
			    const char *variables, const char *git_suffix)
{
	AUTO_STRV struct strv names = { 0 };

	strv_split(&names, variables, " ");
	STRV_EACH(name, &names)
		add_path(paths, project, env_value(name));
	GITCONFIG_EACH(entry, &project->repo.config)
		if (!entry->local && text_after(entry->key, "http.") &&
		    text_ends(entry->key, git_suffix))
			add_path(paths, project, entry->value);
}

void roots_parse(struct strv *roots, const char *text)
{
	while ((text = strstr(text, PEM_BEGIN))) {
		text += strlen(PEM_BEGIN);
		AUTO_BUF struct buf digits = { 0 };

		for (; *text && *text != '-'; text++)
			if (!isspace((unsigned char)*text))
				buf_addc(&digits, *text);
		const char *padding =
			buf_str(&digits) + strspn(buf_str(&digits), TEXT_ALPHANUMERIC "+/");
		if (text_after(text, PEM_END) && digits.len && digits.len % 4 == 0 &&
		    text_ends("==", padding))
			strv_add_new(roots, digits.data);
	}
}

void roots_list_files(struct strv *paths, const struct project *project)
{
	AUTO_FREE char *system = cabundle_find(&project->writable.roots);

	if (system)
		strv_add_new(paths, system);
	add_users_paths(paths, project, ROOTS_VARIABLES " NPM_CONFIG_CAFILE", ".sslcainfo");
}

static void read_file(struct strv *roots, const char *path)
{
	AUTO_BUF struct buf text = { 0 };

	if (file_read(&text, path, CABUNDLE_MAX_BYTES, IGNORE_ERROR) == 0)
		roots_parse(roots, buf_str(&text));
}

void roots_read(struct strv *roots, const struct project *project)
{
	AUTO_STRV struct strv paths = { 0 };

	roots_list_files(&paths, project);
	STRV_EACH(path, &paths)
		read_file(roots, path);
}

/* OpenSSL finds a certificate in such a directory by a name like 5ad8a5d6.0. */
void roots_read_directories(struct strv *roots, const struct project *project)
{
	AUTO_STRV struct strv dirs = { 0 };
	AUTO_STRV struct strv paths = { 0 };

	add_path(&dirs, project, X509_get_default_cert_dir());
	add_users_paths(&dirs, project, "SSL_CERT_DIR GIT_SSL_CAPATH", ".sslcapath");
	STRV_EACH(dir, &dirs)
		dir_list(&paths, dir);
	STRV_EACH(path, &paths) {
		const char *name = path_base(path);

		if (strspn(name, "0123456789abcdef") == 8 && name[8] == '.')
			read_file(roots, path);
	}
}

void roots_format_pem(struct buf *out, const struct strv *roots)
{
	STRV_EACH(digits, roots) {
		buf_adds(out, PEM_BEGIN "\n");
		for (size_t at = 0, len = strlen(digits); at < len; at += PEM_LINE_DIGITS)
			buf_addf(out, "%.*s\n", PEM_LINE_DIGITS, digits + at);
		buf_adds(out, PEM_END "\n");
	}
}
