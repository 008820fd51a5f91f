/* A Seatbelt profile that denies all but a few directories. */
#include "sandbox/confine.h"

#include "base/path.h"
#include "sandbox/macos/darwin.h"
#include "sandbox/sbpl.h"

#define TREE "(subpath @)"

#define TAG "(with message \"" SEATBELT_TAG "checkout\")"

/*
 * As on Linux, any file's status can be read, to resolve paths. `(deny default)` does not reach the
 * operations that are denied by name, which would show other processes' environments, copy any
 * file, or change one through a descriptor that is open for reading.
 */
static const char base[] =
	"(version 1)\n"
	"(deny default " TAG ")\n"
	"(deny process-info* file-clone file-map-executable " TAG ")\n"
	"(if (defined? 'system-fcntl) (deny system-fcntl (fcntl-command 80 110) " TAG "))\n"
	"(allow process-info* (target self))\n"
	"(allow process-fork)\n"
	"(allow signal (target self) (target same-sandbox))\n"
	"(allow sysctl-read (sysctl-name-regex \"^hw[.]\") (sysctl-name-regex \"^kern[.]os\")\n"
	"  (sysctl-name \"kern.hostname\") (sysctl-name \"kern.version\"))\n"
	"(allow file-read-metadata)\n"
	"(allow file-read* (literal \"/dev/urandom\"))\n"
	"(allow file-read* file-write-data (literal \"/dev/null\"))\n";

void sandbox_prepare_to_confine(void)
{
}

bool sandbox_confines_files(void)
{
	return true;
}

static void add_trees(struct sbpl *out, const char *head, const struct strv *paths)
{
	STRV_EACH(path, paths)
		sbpl_add(out, head, TREE, path);
}

/* macOS has no way to open a directory only to look a name up in it. */
static void add_parents(struct sbpl *out, const struct strv *paths)
{
	STRV_EACH(path, paths) {
		AUTO_FREE char *parent = path_parent(path);

		sbpl_add(out, "allow file-read-data",
			 "(require-all (literal @) (vnode-type DIRECTORY))", parent);
	}
}

int sandbox_confine(const struct confinement *confinement, struct error *err)
{
	AUTO_SEATBELT struct seatbelt profile = { 0 };
	struct sbpl out = { .profile = &profile, .tag = TAG };

	buf_adds(&profile.text, base);
	/* dyld opens it, and so does libuv for each loop. */
	sbpl_add(&out, "allow file-read*", "(literal @)", "/");
	STRV_EACH(dir, &confinement->listable)
		sbpl_add(&out, "allow file-read-data",
			 "(require-all (subpath @) (vnode-type DIRECTORY))", dir);
	add_parents(&out, &confinement->readable);
	add_parents(&out, &confinement->writable);
	add_trees(&out, "allow file-read* file-clone", &confinement->readable);
	add_trees(&out,
		  confinement->runs_git ? "allow file-read* file-map-executable process-exec"
					: "allow file-read*",
		  &confinement->programs);
	add_trees(&out, "allow file-read* file-write* file-link file-clone",
		  &confinement->writable);
	sbpl_end(&out);
	return darwin_apply(&profile, err);
}
