#pragma once

/* One HTTP request and its response, on their way through the proxy. */

#include "proxy/conn.h"
#include "wire/http_body.h"

struct exchange {
	struct http_head request; /* its target is a path, and its Host the connection's target */
	struct body upload, download;
	enum framing download_framing; /* toward the client */
	struct buf content, wire;      /* scratch space */
	struct inspection *inspection; /* may be NULL */
	bool client_stays, server_stays;
	bool upgrades;
	bool reused;	    /* the server's end has served an earlier request */
	size_t withheld;    /* bytes of the upload that inspection has taken and not passed on */
	bool head_sent;	    /* to the server */
	bool answered;	    /* the client has the final response's head */
	bool awaits_upload; /* the server has accepted the request, and reads it to its end */
};

/* Takes the request, whose target is already a path, and goes on to decide. */
enum step exchange_begin(struct conn *conn, struct http_head *request);
enum step exchange_inspect_step(struct conn *conn);
enum step exchange_step(struct conn *conn);
void exchange_free(struct conn *conn);

/* How much of what the client sent is waiting to be judged. The exchange may be NULL. */
size_t exchange_held_bytes(const struct exchange *exchange);
