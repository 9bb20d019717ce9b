"""first_screen.py TEXT COMMAND...: how long the command takes to show that text on a terminal."""

import os
import pty
import sys
import termios
import time


def main() -> None:
    text, *command = sys.argv[1:]
    start = time.monotonic()
    pid, terminal = pty.fork()
    if not pid:
        termios.tcsetwinsize(0, (24, 120))
        os.execvpe(command[0], command, os.environ | {"TERM": "xterm"})
    shown = b""
    while text.encode() not in shown:
        shown += os.read(terminal, 4096)
    print("first-screen-ms", 1000 * (time.monotonic() - start))
    os.write(terminal, b"q")
    os.waitpid(pid, 0)


if __name__ == "__main__":
    main()
