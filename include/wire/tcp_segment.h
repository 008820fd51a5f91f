#pragma once

/* The headers of a TCP segment in an IPv4 packet, as a raw socket gives it. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The longest IP header and the longest TCP header. */
#define TCP_SEGMENT_MAX 120

struct tcp_segment {
	uint32_t source, destination;
	int source_port, destination_port;
	uint8_t bytes[TCP_SEGMENT_MAX];
	size_t len;
};

/* Reads the first `len` of segment->bytes, and drops any payload. False if a header is cut. */
bool tcp_segment_parse(struct tcp_segment *segment);

/* Sets the TCP checksum of a parsed segment, which the kernel leaves undone on a virtual device. */
void tcp_segment_set_checksum(struct tcp_segment *segment);

/* Turns a parsed SYN into the reset that refuses it, but for the checksum and the members. */
void tcp_segment_refuse(struct tcp_segment *syn);
