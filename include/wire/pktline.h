#pragma once

/* git's packets: four hex digits of length, then data. "0000" is a flush. */

#include "base/buf.h"

#define PKT_HEAD 4
#define BAND_REPORT '\1'
#define BAND_PROGRESS '\2'

/* The whole length of the packet that `bytes` starts with, 0 if more must come, or -1. */
int pktline_length(const char *bytes, size_t len);

/* Appends a packet of one line, to which it adds the line break. */
void pktline_add(struct buf *out, const char *line);

/* Appends data as packets of a side band. */
void pktline_add_band(struct buf *out, char band, const struct buf *data);
