#pragma once

/*
 * What the proxy does to an exchange beyond carrying it: [inspect] rules, the search for secrets,
 * [credentials], and the user's identity for git. An exchange that needs none of it has no
 * inspection, and costs nothing here.
 *
 * The functions that return a step give STEP_AGAIN with the stage unchanged to let things pass.
 */

#include "proxy/exchange.h"

/* The stage in which a request's head is judged, and given its credentials. */
enum step inspect_step(struct conn *conn);

/* Whether nothing, not even the head, may go out before inspect_upload() has passed something. */
bool inspect_holds_head(const struct inspection *inspection);

/* How much of what the client sent is waiting to be judged. The exchange may be NULL. */
size_t inspect_held_bytes(const struct exchange *exchange);

/* Replaces the exchange's `content`, the next piece of the request's body, by what may go out. */
enum step inspect_upload(struct conn *conn);

/* The same for the bytes that a client sends after an upgrade to WebSocket. */
enum step inspect_frames(struct conn *conn);

/* Takes each head of the response, and each piece of its body in `content`. */
enum step inspect_response(struct conn *conn, struct http_head *response);
void inspect_download(struct exchange *exchange);

/* Judges the request in hand by the rules as they are now. */
enum step inspect_again(struct conn *conn);

/* Logs the request, if that is still owed, and frees its inspection. */
void inspect_end(struct conn *conn);
