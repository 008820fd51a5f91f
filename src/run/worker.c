#include "run/worker.h"

#include <openssl/crypto.h>
#include <unistd.h>

#include "base/net.h"
#include "proxy/proxy.h"
#include "sandbox/worker.h"

/* Whatever opens a file comes first: on macOS, making an event loop does. */
int worker_prepare(uv_loop_t *loop, struct error *err)
{
	int result = uv_loop_init(loop);

	if (result < 0)
		return error_set(err, "cannot start its event loop: %s", uv_strerror(result));
	return sandbox_confine_worker(err);
}

static void serve(struct link *monitor, void *context)
{
	struct error err = { .text = "cannot start its event loop" };
	uv_loop_t loop;

	(void)context;
	link_wait(monitor, -1);
	net_raise_descriptor_limit();
	/* The system's policy on ciphers and providers cannot be read later. */
	OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, NULL);
	/* The worker needs no more of the environment, which may hold secrets. */
	child_erase_environment();

	int fd_ceiling = net_descriptor_ceiling(), socket = dup(monitor->watch->fd);
	struct proxy *proxy =
		worker_prepare(&loop, &err) < 0 ? NULL : proxy_start(&loop, socket, fd_ceiling);
	if (!proxy) {
		link_send_now(monitor, &(struct message){ .type = REQUEST_READY, TEXTS(err.text) });
		_exit(EXIT_PROJBOX);
	}
	link_close(monitor);
	uv_run(&loop, UV_RUN_DEFAULT);
	proxy_stop(proxy);
}

/* It stays in our session: Linux schedules each apart, which slows a tunnel by a quarter. */
int worker_start(struct child *worker, struct error *err)
{
	return child_start(worker,
			   &(struct child_options){ .name = "projbox-proxy",
						    .peer = PEER_WORKER,
						    .main = serve,
						    .keeps_environment = true },
			   err);
}

void worker_wake(struct child *worker)
{
	link_send_now(&worker->link, &(struct message){ .type = ORDER_PING });
}
