/* May this flow go on? Every host, address, server name and ssh remote is judged here. */

#include <errno.h>
#include <string.h>

#include "monitor/state.h"

/* Sets the target of an ssh flow, which is where its remote leads. */
static struct refusal *check_remote(struct flow *flow)
{
	const struct policy *policy = monitor_policy(flow->monitor);
	const struct flow_ssh *ssh = flow->ssh;
	const struct lent *lent = policy_find_lent(policy, ssh->remote);

	if (!lent || strcmp(lent->url.scheme, "ssh") != 0 || *lent->url.path == '-') {
		AUTO_FREE char *problem =
			xasprintf("your ssh identity is not lent to %.256s", ssh->remote);

		return refusal_new(OUTCOME_DENIED, 403, "remotes only", "built-in", problem,
				   "add it as a remote outside the sandbox and start again");
	}
	flow->target = lent->target;
	if (ssh->service != SSH_PUSH && !ssh->uploads)
		return NULL;

	AUTO(push_verdict_release) struct push_verdict writing = push_may_write(policy, lent);
	if (writing.allowed)
		return NULL;
	AUTO_FREE char *problem = xasprintf("writing to %s is refused by '%s' (%s)", lent->name,
					    writing.rule, writing.source);
	return refusal_new(OUTCOME_DENIED, 403, writing.rule, writing.source, problem,
			   writing.remedy);
}

/*
 * Whether git may reach this LFS server because an ssh remote named it. A flow that was opened
 * under another rule cannot rely on that later.
 */
static bool is_granted(const struct flow *flow)
{
	if (!flow->from_git || (flow->state != FLOW_DECIDING && !flow->granted))
		return false;
	AUTO_FREE char *wanted = url_authority(flow->target.host, flow->target.port);
	JSON_MEMBERS_EACH(remote, server, flow->monitor->grants)
		if (!strcmp(json_string_value(server), wanted) &&
		    policy_find_lent(monitor_policy(flow->monitor), remote))
			return true;
	return false;
}

/*
 * ssh is exempt from the guards on private addresses, though not from deny rules: the user chose
 * the host, and ssh checks its key.
 */
struct refusal *access_check_address(const struct flow *flow, const struct address *address)
{
	struct verdict by_name = { .reason = REASON_ALLOWED, .exact = flow->exact };
	struct verdict verdict =
		decide_address(flow->monitor->config.judge, &by_name, address, flow->target.port);

	if (flow->ssh && verdict.reason != REASON_DENIED)
		return NULL;
	return refusal_by_verdict(&verdict, &flow->target, address);
}

/*
 * ssh does its own look-up and may use any of the name's addresses, so one that is denied refuses
 * the remote. A name that has no address here passes, since a jump host may know it.
 */
static struct refusal *check_ssh_addresses(struct flow *flow, bool *pending)
{
	struct flow_ssh *ssh = flow->ssh;
	struct refusal *refusal = NULL;
	struct error err;
	int found = 1;

	if (!ssh->is_looked_up && !flow->target.is_address &&
	    decide_denies_addresses(flow->monitor->config.judge, flow->target.port)) {
		found = resolver_get(&flow->monitor->resolver, flow->target.host, &ssh->addresses,
				     &err);
		if (found < 0 && err.code != ENOENT)
			return refusal_failure(502, "%s", err.text);
		ssh->is_looked_up = found != 0;
	}
	*pending |= !found;
	if (ssh->process)
		subprocess_pause(ssh->process, !found);
	for (size_t i = 0; !refusal && i < ssh->addresses.count; i++)
		refusal = access_check_address(flow, &ssh->addresses.addresses[i]);
	return refusal;
}

/* A client must not avoid inspection by naming another host that has the same servers. */
static struct refusal *check_server_name(const struct flow *flow, bool *pending)
{
	const struct judge *judge = flow->monitor->config.judge;
	const struct target *name = &flow->server_name;
	struct verdict verdict = decide_host(judge, name);
	const struct host_rule *rule = request_inspecting_rule(&judge->policy->requests, name);

	*pending |= verdict.reason == REASON_PENDING;
	if (!rule || flow->decrypted || verdict_refuses(&verdict))
		return refusal_by_verdict(&verdict, name, NULL);
	verdict = verdict_by_rule(REASON_REQUEST, rule);
	struct refusal *refusal = refusal_by_verdict(&verdict, name, NULL);
	mem_replace(&refusal->remedy,
		    xasprintf("it is inspected, so connect to it by its own name, not as %s",
			      flow->target.host));
	return refusal;
}

struct refusal *access_check(struct flow *flow, bool *pending)
{
	struct refusal *refusal = flow->ssh ? check_remote(flow) : NULL;

	if (refusal)
		return refusal;
	struct verdict verdict = decide_host(flow->monitor->config.judge, &flow->target);
	flow->granted = verdict.reason == REASON_UNLISTED && is_granted(flow);
	if (flow->granted)
		verdict = (struct verdict){ REASON_ALLOWED, "LFS server of a remote", "ssh remote",
					    .exact = true };
	*pending = verdict.reason == REASON_PENDING;
	/* Nothing is looked up for a name until it has been allowed. */
	if (verdict_refuses(&verdict) || (*pending && flow->state == FLOW_DECIDING))
		return refusal_by_verdict(&verdict, &flow->target, NULL);
	if (!*pending) {
		/* Copy the verdict's strings: a reload frees them, and the flow may live longer. */
		mem_replace(&flow->rule, xstrdup(verdict.rule));
		mem_replace(&flow->source, xstrdup(verdict.source));
		flow->exact = verdict.exact;
	}
	if (flow->ssh)
		return check_ssh_addresses(flow, pending);
	if (flow->has_address && (refusal = access_check_address(flow, &flow->address)))
		return refusal;
	return flow->server_name.port ? check_server_name(flow, pending) : NULL;
}
