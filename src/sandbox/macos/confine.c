/* A Seatbelt profile that denies all but a few directories. */
#include "sandbox/confine.h"

#include "base/embedded.h"
#include "base/path.h"
#include "base/text.h"
#include "sandbox/macos/darwin.h"
#include "sandbox/sbpl.h"

#define TAG "(with message \"" SEATBELT_TAG "checkout\")"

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
		sbpl_add(out, head, "(subpath @)", path);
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
	AUTO_FREE char *base =
		text_replace(embedded_text("templates/seatbelt-checkout.sb"), "@TAG@", TAG);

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
