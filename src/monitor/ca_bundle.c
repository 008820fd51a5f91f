/*
 * Whom programs inside trust: the user's roots, and the run's CA. Certificates stay opaque here,
 * since parsing a system's roots would take longer than a whole launch.
 */

#include "monitor/ca_bundle.h"

#include <ctype.h>
#include <openssl/evp.h>
#include <openssl/x509.h>
#include <string.h>
#include <unistd.h>

#include "base/cabundle.h"
#include "base/program.h"
#include "base/text.h"
#include "monitor/state.h"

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

/* Appends the certificates in a PEM text, and nothing else of it: it may hold a private key. */
static void parse_pem(struct strv *roots, const char *text)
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

/* The system's file first, then those that the user's settings name, but none in the checkout. */
static void list_files(struct strv *paths, const struct project *project)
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
		parse_pem(roots, buf_str(&text));
}

void roots_read(struct strv *roots, const struct project *project)
{
	AUTO_STRV struct strv paths = { 0 };

	list_files(&paths, project);
	STRV_EACH(path, &paths)
		read_file(roots, path);
}

static void format_pem(struct buf *out, const struct strv *roots)
{
	STRV_EACH(digits, roots) {
		buf_adds(out, PEM_BEGIN "\n");
		for (size_t at = 0, len = strlen(digits); at < len; at += PEM_LINE_DIGITS)
			buf_addf(out, "%.*s\n", PEM_LINE_DIGITS, digits + at);
		buf_adds(out, PEM_END "\n");
	}
}

/* OpenSSL finds a certificate in a directory by a name like 5ad8a5d6.0. */
char *roots_for_servers(const struct project *project)
{
	AUTO_STRV struct strv roots = { 0 }, dirs = { 0 }, paths = { 0 };
	struct buf pem = { 0 };

	roots_read(&roots, project);
	add_path(&dirs, project, X509_get_default_cert_dir());
	add_users_paths(&dirs, project, "SSL_CERT_DIR GIT_SSL_CAPATH", ".sslcapath");
	STRV_EACH(dir, &dirs)
		dir_list(&paths, dir);
	STRV_EACH(path, &paths) {
		const char *name = path_base(path);

		if (strspn(name, "0123456789abcdef") == 8 && name[8] == '.')
			read_file(&roots, path);
	}
	format_pem(&pem, &roots);
	return buf_detach(&pem);
}

static void add_number(struct buf *out, uint64_t number, int width)
{
	while (width--)
		buf_addc(out, (char)(number >> 8 * width));
}

static void add_sized(struct buf *out, const char *bytes, size_t len, int width)
{
	add_number(out, len, width);
	buf_add(out, bytes, len);
}

/* The format's checksum: SHA-1 of the password in UTF-16, a fixed phrase, and the content. */
static void seal_jks(struct buf *store)
{
	AUTO_BUF struct buf sealed = { 0 };
	unsigned char digest[EVP_MAX_MD_SIZE];
	unsigned len = 0;

	for (const char *c = ROOTS_JKS_PASSWORD; *c; c++)
		add_number(&sealed, (uint64_t)*c, 2);
	buf_adds(&sealed, "Mighty Aphrodite");
	buf_add(&sealed, store->data, store->len);
	EVP_Digest(sealed.data, sealed.len, digest, &len, EVP_sha1(), NULL);
	buf_add(store, digest, len);
}

/* The JVM's own format for a trust store. */
static void format_jks(struct buf *out, const struct strv *roots)
{
	enum { VERSION = 2, TRUSTED_CERTIFICATE = 2 };

	add_number(out, 0xfeedfeed, 4);
	add_number(out, VERSION, 4);
	add_number(out, roots->len, 4);
	for (size_t i = 0; i < roots->len; i++) {
		AUTO_FREE char *alias = xasprintf("root-%zu", i);
		const char *digits = roots->items[i];
		AUTO_FREE char *der = text_base64_decode(digits);

		add_number(out, TRUSTED_CERTIFICATE, 4);
		add_sized(out, alias, strlen(alias), 2);
		add_number(out, 0, 8); /* when it was added */
		add_sized(out, "X.509", strlen("X.509"), 2);
		add_sized(out, der, strcspn(digits, "=") * 3 / 4, 4);
	}
	seal_jks(out);
}

static bool is_https(const struct lent *lent)
{
	return !strcmp(lent->url.scheme, "https");
}

enum audience trust_files_audience(const struct policy *policy)
{
	if (request_rules_inspect_any(&policy->requests))
		return AUDIENCE_ALL;
	/* On a local port, git cannot be told from any other client. */
	for (size_t i = 0; i < policy->lent_count; i++)
		if (is_https(&policy->lent[i]) && target_is_localhost(&policy->lent[i].target))
			return AUDIENCE_ALL;
	return policy->lent_count ? AUDIENCE_GIT : AUDIENCE_NONE;
}

/*
 * Making a key takes milliseconds, and most runs have a remote. git reads its bundle only after
 * the proxy has answered its CONNECT, so for git the CA can wait until then. git-lfs reads it
 * first, unless ssh has to tell it the server.
 */
bool trust_files_need_authority(const struct monitor *monitor)
{
	const struct policy *policy = monitor_policy(monitor);
	const struct repo *repo = &monitor->config.project->repo;
	AUTO_FREE char *objects = path_join(repo->common_dir, "lfs");

	for (size_t i = 0; i < policy->lent_count; i++)
		if (is_https(&policy->lent[i]) &&
		    (file_exists(objects) || gitconfig_get(&repo->config, "filter.lfs.clean")))
			return true;
	return monitor->audience == AUDIENCE_ALL;
}

int trust_files_write(const struct monitor *monitor, const char *authority_pem, struct error *err)
{
	AUTO_FREE char *bundle = path_join(monitor->config.shared_dir, TRUST_BUNDLE);
	AUTO_FREE char *store = path_join(monitor->config.shared_dir, TRUST_JVM_STORE);
	AUTO_STRV struct strv files = { 0 }, roots = { 0 };
	AUTO_BUF struct buf pem = { 0 }, jks = { 0 };

	/* Until there is a CA to add, most users' bundle is just the system's file. */
	list_files(&files, monitor->config.project);
	if (!authority_pem && files.len == 1 && path_below(files.items[0], "/etc") &&
	    symlink(files.items[0], bundle) == 0)
		return 0;

	roots_read(&roots, monitor->config.project);
	if (authority_pem)
		parse_pem(&roots, authority_pem);
	format_pem(&pem, &roots);
	if (file_replace_exact(bundle, &pem, 0644, err) < 0)
		return -1;
	if (monitor->audience != AUDIENCE_ALL)
		return 0;
	format_jks(&jks, &roots);
	return file_replace_exact(store, &jks, 0644, err);
}
