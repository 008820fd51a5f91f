/* The sandbox shares the user's network, so it has none of its own. */

#include <errno.h>

#include "sandbox/sandbox.h"

bool sandbox_has_own_network(void)
{
	return false;
}

int sandbox_socket(struct sandbox *sandbox, int family)
{
	(void)sandbox;
	(void)family;
	errno = ENOTSUP;
	return -1;
}

size_t sandbox_host_listeners(struct inside_listener *listeners, size_t max)
{
	(void)listeners;
	(void)max;
	return 0;
}

int sandbox_check_gateway(struct error *err)
{
	return error_set(err, "macOS cannot redirect a sandbox's connections");
}

int sandbox_watch_resets(struct sandbox *sandbox)
{
	return sandbox_socket(sandbox, AF_INET);
}

int sandbox_resolver(struct sandbox *sandbox, struct error *err)
{
	return sandbox_gateway_await(sandbox, err);
}

int sandbox_gateway_begin(struct sandbox *sandbox)
{
	return sandbox_socket(sandbox, AF_INET);
}

int sandbox_gateway_await(struct sandbox *sandbox, struct error *err)
{
	(void)sandbox;
	return sandbox_check_gateway(err);
}

int sandbox_gateway_listen(struct sandbox *sandbox, uint32_t address, int port)
{
	(void)address;
	(void)port;
	return sandbox_socket(sandbox, AF_INET);
}
