"""Headless Chromium, driven by its DevTools protocol over a pipe."""
import contextlib
import json
import os
import select
import subprocess

START_SECONDS = 120


class Browser:
    def __init__(self, process):
        self.process, self.unread, self.events = process, b"", []
        self.session, self.sent = {}, 0
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in "Page", "Log", "Network":
            self.call(f"{domain}.enable")

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], START_SECONDS)[0], "no answer"
            more = os.read(self.process.stdout.fileno(), 1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        message, _, self.unread = self.unread.partition(b"\0")
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method, **params):
        self.sent += 1
        message = {"id": self.sent, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while (reply := self.receive()).get("id") != self.sent:
            pass
        return reply["result"]

    def heard(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def show(self, width=1100, media="screen"):
        self.call("Emulation.setEmulatedMedia", media=media)
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=800,
                  deviceScaleFactor=1, mobile=False)

    def open(self, path):
        self.show()
        self.events = []
        self.call("Page.navigate", url=path.as_uri())
        while not self.heard("Page.loadEventFired"):
            self.receive()

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def each(self, selector, expression="e.innerText"):
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {expression})")


@contextlib.contextmanager
def chromium(home):
    command = ("exec chromium --headless --no-sandbox --disable-gpu --no-first-run "
               "--disable-background-networking --disable-component-update "
               "--remote-debugging-pipe 3<&0 4>&1 >/dev/null 2>&1")
    with subprocess.Popen(["sh", "-c", command], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          env={"PATH": os.environ["PATH"], "HOME": str(home)}) as process:
        try:
            browser = Browser(process)
            yield browser
            browser.session = {}
            browser.call("Browser.close")
            process.wait(START_SECONDS)
        finally:
            process.kill()
