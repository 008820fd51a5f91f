#include "run/ports.h"

#include <errno.h>
#include <string.h>

#include "base/net.h"
#include "base/os.h"

#define MAX_LISTED 1024
/* Port 3000 goes to 23000, 33000 and so on. Browsers refuse 10080, so the first step is double. */
#define SPARE_STEP 10000
#define PORT_MAX 65535
#define RANDOM_TRIES 3

static const int families[] = { AF_INET, AF_INET6 };

static bool open_local(struct ports *ports, int port)
{
	for (size_t i = 0; i < ARRAY_LEN(families); i++) {
		int fd = net_listen_loopback(sandbox_socket(ports->sandbox, families[i]),
					     families[i], port);

		/* If the agent's own server has the port in IPv4, IPv6 is left to it too. */
		if (fd < 0)
			return i > 0;
		monitor_listen(ports->monitor, fd, port);
	}
	return true;
}

static size_t list_local(const struct judge *judge, int wanted[POLICY_MAX_LOCAL_PORTS])
{
	size_t count = policy_local_ports(&judge->policy->allow, wanted, 0);

	return judge->flag_rules ? policy_local_ports(&judge->flag_rules->allow, wanted, count)
				 : count;
}

bool ports_is_local(const struct judge *judge, int port)
{
	int wanted[POLICY_MAX_LOCAL_PORTS];

	return net_has_port(wanted, list_local(judge, wanted), port);
}

bool ports_follow_servers(const struct judge *judge)
{
	return judge->policy->local_range ||
	       (judge->flag_rules && judge->flag_rules->has_local_range);
}

/* A range is too wide to listen on, so a port of it is open while the host has a server there. */
static size_t add_served(const struct ports *ports, int wanted[POLICY_MAX_LOCAL_PORTS],
			 size_t count)
{
	struct inside_listener servers[MAX_LISTED];
	size_t served = sandbox_host_listeners(servers, MAX_LISTED);

	for (size_t i = 0; i < served && count < POLICY_MAX_LOCAL_PORTS; i++) {
		struct target target = target_localhost(0, servers[i].port);

		if (!net_has_port(wanted, count, target.port) &&
		    !ports_is_ours_outside(ports, target.port) &&
		    decide_host(ports->judge, &target).reason == REASON_ALLOWED)
			wanted[count++] = target.port;
	}
	return count;
}

void ports_update_local(struct ports *ports)
{
	int wanted[POLICY_MAX_LOCAL_PORTS];
	size_t named = list_local(ports->judge, wanted);

	if (!sandbox_has_own_network())
		return;
	size_t count =
		ports_follow_servers(ports->judge) ? add_served(ports, wanted, named) : named;
	for (size_t i = ports->local_count; i-- > 0;) {
		if (net_has_port(wanted, count, ports->local[i]))
			continue;
		monitor_unlisten(ports->monitor, ports->local[i]);
		ports->local[i] = ports->local[--ports->local_count];
	}
	for (size_t i = 0; i < count; i++) {
		if (net_has_port(ports->local, ports->local_count, wanted[i]))
			continue;
		if (open_local(ports, wanted[i])) {
			ports->local[ports->local_count++] = wanted[i];
		} else if (i < named) {
			AUTO_FREE char *message = xasprintf(
				"the host's port %d cannot be opened inside, where it is in use",
				wanted[i]);

			journal_note(ports->journal, "policy", message);
		}
	}
}

static void take_client(const struct published *published, struct watch *listener)
{
	struct sockaddr_storage address;
	socklen_t len =
		address_to_socket(&published->server.address, published->server.port, &address);
	AUTO_CLOSE int outside = os_accept(listener->fd);

	/* With no descriptor to spare the client stays queued, for the next update. */
	if (outside < 0 && errno == EAGAIN)
		watch_blocked(listener, UV_READABLE);
	else if (outside >= 0 || (errno != EMFILE && errno != ENFILE))
		watch_yield(listener);
	AUTO_CLOSE int inside =
		outside < 0 ? -1 : sandbox_socket(published->ports->sandbox, address.ss_family);
	if (inside < 0 ||
	    (connect(inside, (struct sockaddr *)&address, len) < 0 && errno != EINPROGRESS))
		return;
	monitor_relay(published->ports->monitor, outside, inside);
	outside = inside = -1;
}

static void take_clients(void *context)
{
	const struct published *published = context;

	for (size_t i = 0; i < ARRAY_LEN(families); i++)
		if (published->listeners[i] && published->listeners[i]->readable)
			take_client(published, published->listeners[i]);
}

/*
 * Returns 0 or an errno. A port that the host uses in either family is taken, since `localhost`
 * could mean both.
 */
static int open_listeners(struct published *published, int port)
{
	struct ports *ports = published->ports;

	if (!ports->poller && !(ports->poller = poller_new(ports->loop)))
		return errno;
	for (size_t i = 0; i < ARRAY_LEN(families); i++) {
		int fd = net_listen_loopback(os_socket(families[i]), families[i], port);

		published->listeners[i] = watch_new(ports->poller, fd, take_clients, published);
		if (published->listeners[i]) {
			port = net_local_port(fd);
		} else if (!i || errno == EADDRINUSE) {
			watch_close(&published->listeners[0]);
			return errno;
		}
	}
	published->host_port = port;
	return 0;
}

/* Spare ports come in a fixed order, so a server that restarts is found where it was. */
static void open_spare_listeners(struct published *published)
{
	const struct ports *ports = published->ports;

	for (int port = published->server.port + 2 * SPARE_STEP;
	     port <= PORT_MAX && !published->host_port; port += SPARE_STEP)
		if (!net_has_port(ports->local, ports->local_count, port))
			open_listeners(published, port);
	for (int i = 0; i < RANDOM_TRIES && !published->host_port; i++)
		open_listeners(published, 0);
}

static void log_publishing(const struct published *published, int problem)
{
	struct journal *journal = published->ports->journal;
	json_t *event = journal_event(journal, "publish");
	AUTO_FREE char *message = NULL;

	if (!published->host_port)
		message = xasprintf("skipped, as the host's port cannot be had: %s",
				    strerror(problem));
	else if (problem)
		message = xasprintf("reachable on the host's port %d, as its own cannot be had: %s",
				    published->host_port, strerror(problem));
	else
		message = xstrdup("a server inside is reachable on the host's loopback");
	json_object_set_new(event, "port", json_integer(published->server.port));
	if (published->host_port)
		json_object_set_new(event, "host_port", json_integer(published->host_port));
	json_set_text(event, "verdict", published->host_port ? "allow" : "error");
	json_set_text(event, "message", message);
	journal_add(journal, event);
}

static void publish(struct published *published)
{
	int problem = open_listeners(published, published->server.port);

	if (problem == EADDRINUSE || problem == EACCES)
		open_spare_listeners(published);
	if (published->host_port || !published->was_tried)
		log_publishing(published, problem);
	published->was_tried = true;
}

static void withdraw(struct published *published)
{
	for (size_t i = 0; i < ARRAY_LEN(families); i++)
		watch_close(&published->listeners[i]);
	*published = (struct published){ 0 };
}

static struct published *find(struct ports *ports, int port)
{
	for (size_t i = 0; i < PORTS_MAX_PUBLISHED; i++)
		if (ports->published[i].server.port == port)
			return &ports->published[i];
	return NULL;
}

bool ports_is_ours_inside(const struct ports *ports, int port)
{
	return port == sandbox_proxy_port(ports->sandbox) ||
	       net_has_port(ports->local, ports->local_count, port);
}

bool ports_is_ours_outside(const struct ports *ports, int port)
{
	for (size_t i = 0; i < PORTS_MAX_PUBLISHED; i++)
		if (ports->published[i].host_port == port)
			return true;
	return false;
}

void ports_update_published(struct ports *ports)
{
	struct inside_listener servers[MAX_LISTED];
	bool alive[PORTS_MAX_PUBLISHED] = { false };
	size_t count = sandbox_has_own_network()
			       ? sandbox_listeners(ports->sandbox, servers, MAX_LISTED)
			       : 0;

	for (size_t i = 0; i < count; i++) {
		int port = servers[i].port;

		if (ports_is_ours_inside(ports, port) ||
		    !policy_publishes(ports->judge->policy, port))
			continue;
		struct published *published = find(ports, port);
		if (!published)
			published = find(ports, 0);
		if (!published || alive[published - ports->published])
			continue;
		alive[published - ports->published] = true;
		published->ports = ports;
		published->server = servers[i];
		if (!published->host_port)
			publish(published);
		take_clients(published);
	}
	for (size_t i = 0; i < PORTS_MAX_PUBLISHED; i++)
		if (!alive[i])
			withdraw(&ports->published[i]);
}

int ports_find_own(struct ports *ports, int port)
{
	struct inside_listener servers[MAX_LISTED];

	if (sandbox_has_own_network()) {
		ports_update_published(ports);
		return find(ports, port) ? find(ports, port)->host_port : 0;
	}
	for (size_t i = sandbox_listeners(ports->sandbox, servers, MAX_LISTED); i-- > 0;)
		if (servers[i].port == port)
			return port;
	return 0;
}

json_t *ports_describe(const struct ports *ports)
{
	json_t *list = json_array();

	for (size_t i = 0; i < PORTS_MAX_PUBLISHED; i++) {
		const struct published *published = &ports->published[i];

		if (published->host_port)
			json_array_append_new(list,
					      json_pack("{si si}", "port", published->server.port,
							"host_port", published->host_port));
	}
	return list;
}

void ports_close(struct ports *ports)
{
	for (size_t i = 0; i < PORTS_MAX_PUBLISHED; i++)
		withdraw(&ports->published[i]);
}
