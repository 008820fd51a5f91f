#include "base/dirwatch.h"

#include <limits.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define MAX_READS 32

int dirwatch_open(void)
{
	return inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
}

int dirwatch_add(int fd, const char *dir, enum dirwatch_kind kind)
{
	uint32_t mask = IN_CREATE | IN_MOVED_TO | IN_ONLYDIR | IN_DONT_FOLLOW | IN_MASK_ADD;

	if (kind == DIRWATCH_NEW_CONTENT)
		mask |= IN_MODIFY | IN_DELETE;
	if (kind == DIRWATCH_ANY_WRITE)
		mask |= IN_ATTRIB | IN_CLOSE_WRITE;
	if (kind == DIRWATCH_ANY_CHANGE || kind == DIRWATCH_ANY_WRITE)
		mask |= IN_DELETE | IN_MOVED_FROM | IN_MODIFY | IN_ONESHOT;
	return inotify_add_watch(fd, dir, mask);
}

void dirwatch_read(int fd, void (*take)(void *context, int watch, const char *name), void *context)
{
	_Alignas(struct inotify_event) char events[16 * KIB];
	ssize_t len;

	for (int i = 0; i < MAX_READS && (len = read(fd, events, sizeof(events))) > 0; i++) {
		for (ssize_t at = 0; at < len;) {
			const struct inotify_event *event = (struct inotify_event *)(events + at);

			take(context, event->wd, event->len ? event->name : "");
			at += (ssize_t)(sizeof(*event) + event->len);
		}
	}
}

size_t dirwatch_limit(void)
{
	AUTO_FREE char *line = file_first_line("/proc/sys/fs/inotify/max_user_watches");
	long long limit = line ? text_number(line, INT_MAX) : -1;

	return limit < 0 ? 0 : (size_t)limit;
}
