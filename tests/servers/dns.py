"""dns.py ADDRESS ANSWER: answers each A query with ANSWER, and prints the names that it is asked."""

import socket
import sys

server = socket.socket(type=socket.SOCK_DGRAM)
server.bind((sys.argv[1], 53))
print(53, flush=True)
while True:
    query, client = server.recvfrom(512)
    labels, at = [], 12
    while size := query[at]:
        labels.append(query[at + 1 : at + 1 + size].decode())
        at += 1 + size
    print(".".join(labels), flush=True)
    wanted = query[at + 1 : at + 3] == b"\0\1"
    reply = (
        query[:2]
        + bytes([0x81, 0x80, 0, 1, 0, wanted, 0, 0, 0, 0])
        + query[12 : at + 5]
    )
    if wanted:
        reply += b"\xc0\x0c\0\1\0\1\0\0\0\1\0\4" + socket.inet_aton(sys.argv[2])
    server.sendto(reply, client)
