"""brief.py PORT...: listens inside a sandbox for as long as the supervisor needs to notice.

The supervisor looks for servers on every fifth tick at least, and ticks every 0.1 seconds. An answer
from it after each such pause shows that it has had its turn, however busy the machine is.
"""

import socket
import subprocess
import sys
import time

servers = [socket.create_server(("127.0.0.1", int(port))) for port in sys.argv[1:]]
for _ in range(7):
    time.sleep(0.11)
    subprocess.run(["projbox", "policy"], stdout=subprocess.DEVNULL, check=True)
