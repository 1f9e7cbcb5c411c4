"""A program on a terminal of its own."""
import contextlib
import os
import re
import select
import time

from world import WAIT


class Terminal:
    def __init__(self, user, *argv, env=None):
        self.fd, inner = os.openpty()
        os.fchown(inner, user.uid, -1)
        self.process = user.start("setsid", "--ctty", *argv, stdin=inner, stdout=inner,
                                  stderr=inner, start_new_session=False,
                                  env={"TERM": "xterm", **(env or {})})
        os.close(inner)
        self.unread = ""

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def read(self, deadline):
        assert select.select([self.fd], [], [], max(0, deadline - time.monotonic()))[0], self.unread
        with contextlib.suppress(OSError):  # EIO is the end
            self.unread += os.read(self.fd, 1 << 16).decode(errors="replace")
            return True
        return False

    def expect(self, pattern):
        deadline = time.monotonic() + WAIT
        while not (found := re.search(pattern, self.unread)):
            assert self.read(deadline), self.unread
        self.unread = self.unread[found.end():]
        return found

    def read_all(self):
        deadline = time.monotonic() + 6 * WAIT
        while self.read(deadline):
            pass
        return self.unread

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.fd)
