"""bursts.py SECONDS: requests to port 8080, a burst at a time. It sleeps while they are served.

V8's sampler is a thread. A client that wakes at each response keeps it from its CPU at the same
point of each request, which moves up to a tenth of its samples to other functions.
"""

import socket
import sys
import time

end = time.monotonic() + float(sys.argv[1])
connections = [socket.create_connection(("127.0.0.1", 8080)) for _ in range(200)]
while time.monotonic() < end:
    for connection in connections:
        connection.sendall(b"GET /items/7?q=ink HTTP/1.1\r\nHost: store\r\n\r\n")
    time.sleep(0.03)
    for connection in reversed(connections):
        assert connection.recv(65536).startswith(b"HTTP/1.1 200")
