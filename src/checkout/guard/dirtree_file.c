/*
 * A saved tree is only a cache. After a heading, it has a record for each node, parents first:
 * `struct record` in this machine's byte order, then the name and the sample, each ending with NUL.
 */

#include <limits.h>
#include <string.h>

#include "base/text.h"
#include "checkout/guard/dirtree.h"

#define HEADING "projbox directories 2 %s\n"
#define MAX_BYTES (64 * MIB)

struct record {
	uint64_t stamp, count;
	uint32_t marks, sample_links;
};

static void write_node(struct buf *out, const struct dirnode *node)
{
	struct record record = { node->stamp, node->count, node->marks, node->sample_links };

	buf_add(out, &record, sizeof(record));
	buf_addf(out, "%s%c%s%c", node->name ? node->name : "", '\0',
		 node->sample ? node->sample : "", '\0');
	for (size_t i = 0; i < node->count; i++)
		write_node(out, &node->children[i]);
}

void dirtree_save(struct dirnode *top, const char *file, const char *label)
{
	AUTO_BUF struct buf out = { 0 };

	buf_addf(&out, HEADING, label);
	write_node(&out, top);
	if (out.len <= MAX_BYTES)
		file_replace_exact(file, &out, 0600, IGNORE_ERROR);
}

/* An empty string gives NULL. The buffer has a NUL of its own at `end`. */
static bool read_text(char **text, const char **at, const char *end)
{
	*text = **at ? xstrdup(*at) : NULL;
	*at += strlen(*at) + 1;
	return *at <= end;
}

static bool read_node(struct dirnode *node, const char **at, const char *end, int depth)
{
	struct record record;

	if ((size_t)(end - *at) < sizeof(record) || depth > PATH_MAX / 2)
		return false;
	memcpy(&record, *at, sizeof(record));
	*at += sizeof(record);
	if (!read_text(&node->name, at, end) || !read_text(&node->sample, at, end) ||
	    !node->name != !depth || record.count > (size_t)(end - *at) / sizeof(record))
		return false;
	node->stamp = record.stamp;
	node->marks = record.marks;
	node->sample_links = record.sample_links;
	node->children = record.count ? xcalloc(record.count, sizeof(*node->children)) : NULL;
	while (node->count < record.count)
		if (!read_node(&node->children[node->count++], at, end, depth + 1))
			return false;
	return true;
}

void dirtree_load(struct dirnode *top, const char *file, const char *label)
{
	AUTO_FREE char *heading = xasprintf(HEADING, label);
	AUTO_BUF struct buf text = { 0 };

	if (file_read(&text, file, MAX_BYTES, IGNORE_ERROR) < 0)
		return;
	const char *at = text_after(buf_str(&text), heading), *end = buf_str(&text) + text.len;
	if (!at || !read_node(top, &at, end, 0) || at != end)
		dirtree_release(top);
}
