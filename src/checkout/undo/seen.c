#include "checkout/undo/seen.h"

#include "base/text.h"
#include "checkout/undo/summary.h"

#define SEEN_FORMAT 1
#define SEEN_MAX (64 * MIB)

static char *file_of(const struct undo *undo)
{
	AUTO_FREE char *digest = text_digest(undo->root);

	return xasprintf("%s/seen/%s.json", undo->store->dir, digest);
}

static char *file_version(const struct file_change *change)
{
	const struct entry *now = change->now ? change->now : &(struct entry){ 0 };
	uint64_t other = now->role == ROLE_GIT_INDEX ? now->base
			 : id_is_set(&now->id)	     ? 0
						     : now->stamp;
	AUTO_FREE char *text = xasprintf("%s %llu %o %s",
					 now->role == ROLE_GIT_INDEX ? "" : id_format(&now->id).hex,
					 (unsigned long long)other, now->mode, change->path);

	return text_digest(text);
}

static char *ref_version(const struct ref_change *ref)
{
	AUTO_FREE char *text = xasprintf("%s %s", ref->name, ref->now ? ref->now : "");

	return text_digest(text);
}

static char *version_of(const struct changes *changes, size_t i)
{
	return i < changes->file_count ? file_version(&changes->files[i])
				       : ref_version(&changes->refs[i - changes->file_count]);
}

json_t *seen_read(const struct undo *undo)
{
	AUTO_FREE char *file = file_of(undo);
	AUTO_JSON json_t *seen = json_read_exact(file, SEEN_MAX);

	return json_int(seen, "format") == SEEN_FORMAT ? json_incref(seen) : NULL;
}

void seen_write(const struct changes *changes, const struct save *latest)
{
	AUTO_FREE char *file = file_of(changes->undo);
	AUTO_FREE char *name = latest->problem ? NULL : summary_name(latest, save_newest(latest));
	json_t *versions = json_object();
	AUTO_JSON json_t *seen = json_pack("{si so}", "format", SEEN_FORMAT, "versions", versions);
	AUTO_BUF struct buf text = { 0 };

	json_set_text(seen, "checkpoint", name);
	for (size_t i = 0; i < changes->file_count + changes->ref_count; i++) {
		AUTO_FREE char *version = version_of(changes, i);

		json_object_set_new(versions, version, json_true());
	}
	json_add_line(&text, seen, JSON_COMPACT);
	file_replace_exact(file, &text, 0600, IGNORE_ERROR);
}

void seen_hide(struct changes *changes, const json_t *seen)
{
	for (size_t i = 0; seen && i < changes->file_count + changes->ref_count; i++) {
		AUTO_FREE char *version = version_of(changes, i);
		struct fate *fate = i < changes->file_count
					    ? &changes->files[i].fate
					    : &changes->refs[i - changes->file_count].fate;

		if (json_object_get(json_object_get(seen, "versions"), version))
			fate->kept = KEEP_UNNAMED;
	}
}
