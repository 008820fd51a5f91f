#pragma once

#include <sys/socket.h>

#include "base/mem.h"

/* 127.0.0.1 or ::1 with a port. */
socklen_t net_loopback(struct sockaddr_storage *address, int family, int port);

/* Returns fd, or closes it and returns -1 with errno set. An fd of -1 just gives -1. */
int net_listen(int fd, const struct sockaddr *address, socklen_t len);

/* The same on a loopback port, or on any with 0. */
int net_listen_loopback(int fd, int family, int port);

/* Connects fd to a port of 127.0.0.1, and returns as those do. */
int net_connect_loopback(int fd, int port);

/* Whether a non-blocking connect() has succeeded by now, as one to this machine does at once. */
bool net_is_connected(int fd);

/* The port that a socket is bound to, or -1. */
int net_local_port(int fd);

/*
 * The descriptor number below which connections must stay. The kernel gives out the lowest free
 * number, so the rest remain for reading a changed rule, however many connections the agent opens.
 */
int net_descriptor_ceiling(void);

/* Sets options for speed. Accepted sockets inherit them from their listener. */
void net_tune_for_loopback(int fd);

/* Ends a connection for every process that holds its socket. A reset discards unsent bytes. */
void net_cut(int socket, bool reset);

/* Raises the limit on descriptors as far as the proxy needs, or the system allows. */
void net_raise_descriptor_limit(void);

bool net_has_port(const int *ports, size_t count, int port);
