/* Carries an editor's messages to its agent and back, through wire/acp.c. It reaches no file. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "base/file.h"
#include "checkout/orders.h"
#include "checkout/parent.h"
#include "wire/acp.h"

#define READ_BYTES (64 * KIB)

static int ends[EDITOR_ENDS];

/* Each direction has a thread, and both write to the agent. */
static pthread_mutex_t agents_input = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t notes = PTHREAD_MUTEX_INITIALIZER;

static void take_line(struct acp_filter *filter, const char *line, size_t len, bool is_agents)
{
	pthread_mutex_lock(&notes);
	(is_agents ? acp_from_agent : acp_from_editor)(filter, line, len);
	pthread_mutex_unlock(&notes);
	if (filter->to_agent.len) {
		pthread_mutex_lock(&agents_input);
		fd_write_all(ends[TO_AGENT], filter->to_agent.data, filter->to_agent.len);
		pthread_mutex_unlock(&agents_input);
	}
	fd_write_all(ends[TO_EDITOR], filter->to_editor.data, filter->to_editor.len);
	buf_release(&filter->to_agent);
	buf_release(&filter->to_editor);
}

/* Of a line past the limit only so much is kept as to have the filter drop it. */
static void pump(struct acp_filter *filter, bool is_agents)
{
	AUTO_BUF struct buf line = { 0 };
	char block[READ_BYTES];

	for (ssize_t got;
	     (got = read(ends[is_agents ? FROM_AGENT : FROM_EDITOR], block, sizeof(block)));) {
		if (got < 0 && errno != EINTR)
			break;
		for (const char *at = block; at < block + got;) {
			const char *end = memchr(at, '\n', (size_t)(block + got - at));

			if (line.len <= ACP_LINE_MAX)
				buf_add(&line, at, (size_t)((end ? end : block + got) - at));
			if (!end)
				break;
			take_line(filter, buf_str(&line), line.len, is_agents);
			buf_release(&line);
			at = end + 1;
		}
	}
	if (line.len)
		take_line(filter, line.data, line.len, is_agents);
}

static void pump_editors(void *filter)
{
	pump(filter, false);
	pthread_mutex_lock(&agents_input);
	fd_close(&ends[TO_AGENT]);
	pthread_mutex_unlock(&agents_input);
}

/* An order brings one descriptor, so there is one for each end. The last starts the work. */
int do_filter_acp(struct order *order, struct error *err)
{
	static struct strv passed;
	static struct acp_filter agents = { .passed = &passed }, editors = { .passed = &passed };
	int64_t end = order_number(order);
	uv_thread_t thread;

	ends[end] = order->fd;
	order->fd = -1;
	fcntl(ends[end], F_SETFL, fcntl(ends[end], F_GETFL) & ~O_NONBLOCK);
	if (end < EDITOR_ENDS - 1)
		return 0;
	order_list(order, &passed);
	signal(SIGPIPE, SIG_IGN);
	parent_exit_together();
	if (uv_thread_create(&thread, pump_editors, &editors) != 0)
		return error_set(err, "cannot start a thread");
	pump(&agents, true);
	pthread_mutex_lock(&notes);
	parent_send_list(0, &agents.notes);
	parent_send_list(1, &editors.notes);
	pthread_mutex_unlock(&notes);
	return 0;
}
