/* Reading objects through the user's git, which is trusted to unpack them and for nothing else. */

#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/os.h"
#include "base/path.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "checkout/git/push.h"

#define INDEX_TIMEOUT_MS 600000
#define READ_TIMEOUT_MS 20000
#define READ_BYTES (64 * KIB)
#define INDEX_MAX (512 * MIB)

static int index_pack(struct examination *it, int fd, struct error *err)
{
	AUTO_FREE char *dir = path_join(it->view, "objects/pack");
	AUTO_FREE char *pack = path_join(dir, "push.pack"), *file = path_join(dir, "push.idx");
	AUTO_CLOSE int output = os_anonymous_file();
	AUTO_STRV struct strv lines = { 0 };
	AUTO_BUF struct buf index = { 0 };
	size_t id_len = it->undo.store->id_len;
	const char *format = id_len == SHA256_LEN ? "--object-format=sha256" : NULL;

	if (dir_make_exact(dir, err) < 0)
		return -1;
	if (git_run(&it->undo, it->view, GIT_ARGS("index-pack", "--stdin", "--fix-thin", pack), fd,
		    output, INDEX_TIMEOUT_MS, err) < 0) {
		error_set(err, "its pack is damaged, or builds on objects that the checkout lacks");
		return error_hint(err, "run git fetch --all in %s, and push again", it->undo.root);
	}
	if (file_read_exact(&index, file, INDEX_MAX, err) < 0 ||
	    git_ask(&it->undo, it->view, GIT_ARGS("show-index", format), &index, &lines, err) < 0)
		return -1;
	STRV_EACH(line, &lines)
		strv_take(&it->pack, xstrndup(line + strcspn(line, " ") + 1, 2 * id_len));
	return 0;
}

int objects_open(struct examination *it, int fd, struct error *err)
{
	AUTO_STRV struct strv argv = { 0 };
	int ends[2];

	/* This also says why git does not run, if so. */
	if (git_ask(&it->undo, it->view, GIT_ARGS("version"), NULL, NULL, err) < 0 ||
	    (lseek(fd, 0, SEEK_END) && index_pack(it, fd, err) < 0))
		return -1;
	if (uv_loop_init(&it->loop) < 0 || uv_socketpair(SOCK_STREAM, 0, ends, 0, 0) < 0)
		return error_errno(err, "cannot run git");
	AUTO_CLOSE int theirs = ends[1];
	struct subprocess_options options = { .argv = &argv,
					      .env = &it->undo.git_env,
					      .stdio = { theirs, theirs, SUBPROCESS_NULL } };

	it->socket = ends[0];
	strv_add_all(&argv, GIT_ARGS(it->undo.git, "--git-dir", it->view, "cat-file", "--batch"));
	return (it->cat_file = subprocess_start(&it->loop, &options, err)) ? 0 : -1;
}

void objects_close(struct examination *it)
{
	subprocess_free(it->cat_file);
	it->cat_file = NULL;
}

/* The agent can leave a named pipe where git expects an object. */
static bool receive(struct examination *it)
{
	bool ready = it->cat_file &&
		     poll(&(struct pollfd){ it->socket, POLLIN, 0 }, 1, READ_TIMEOUT_MS) > 0;
	ssize_t len =
		ready ? read(it->socket, buf_reserve(&it->unread, READ_BYTES), READ_BYTES) : 0;

	if (len > 0)
		buf_resize(&it->unread, it->unread.len + (size_t)len);
	else
		objects_close(it);
	return len > 0;
}

/* git answers "ID TYPE SIZE", the content and a line break, or else "ID missing". */
enum object_type objects_read(struct examination *it, const char *id, struct buf *content)
{
	AUTO_FREE char *question = xasprintf("%s\n", id);
	AUTO_STRV struct strv words = { 0 };

	buf_resize(&it->unread, 0);
	send(it->socket, question, strlen(question), MSG_NOSIGNAL);
	while (!strchr(buf_str(&it->unread), '\n'))
		if (!receive(it))
			return OBJECT_MISSING;
	AUTO_FREE char *head = xstrndup(it->unread.data, strcspn(it->unread.data, "\n"));
	strv_split(&words, head, " ");
	long long size = words.len == 3 ? text_number(words.items[2], INT64_MAX / 2) : -1;
	if (size < 0)
		return OBJECT_MISSING;
	buf_drop(&it->unread, strlen(head) + 1);
	while (it->unread.len <= (size_t)size)
		if (!receive(it))
			return OBJECT_MISSING;
	buf_move(content, &it->unread);
	buf_resize(content, (size_t)size);

	const char *type = words.items[1];
	struct id wanted;
	if (!id_parse(&wanted, id, it->undo.store->id_len) ||
	    !content_has_id(&(struct content){ buf_str(content), .size = content->len }, type,
			    &wanted))
		return OBJECT_MISSING;
	if (!text_among(type, "commit tag"))
		return OBJECT_OTHER;
	return strcmp(type, "tag") ? OBJECT_COMMIT : OBJECT_TAG;
}

/* As git does, this takes only the parents that follow the tree directly. */
void objects_add_parents(struct strv *ids, const struct buf *content, size_t id_len)
{
	const char *at = buf_str(content), *hex = text_after(at, "object ");
	struct id id;

	if (hex && id_parse(&id, hex, id_len))
		strv_add(ids, id_format(&id).hex);
	for (at = hex ? "" : at + strcspn(at, "\n");
	     (hex = text_after(at, "\nparent ")) && id_parse(&id, hex, id_len);
	     at = hex + 2 * id_len)
		strv_add(ids, id_format(&id).hex);
}

void objects_list(struct examination *it, const struct strv *tips, const char *const *options,
		  struct strv *lines)
{
	AUTO_STRV struct strv args = { 0 };
	AUTO_BUF struct buf input = { 0 };

	STRV_EACH(tip, tips)
		buf_addf(&input, "%s\n", tip);
	strv_add_all(&args,
		     GIT_ARGS("rev-list", "--missing=allow-any", "--ignore-missing", "--stdin"));
	strv_add_all(&args, options);
	git_ask(&it->undo, it->view, strv_items(&args), &input, lines, IGNORE_ERROR);
}
