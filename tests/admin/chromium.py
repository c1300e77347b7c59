"""Drives headless Chromium over its DevTools pipe."""

import base64
import json
import os
import select
import signal
import subprocess

ANSWER_SECONDS = 60
LAPTOP, PHONE = (1280, 800), (390, 844)


class Chromium:
    """One tab. No name resolves, so nothing can be loaded from outside."""

    def __init__(self, profile, add_cleanup):
        flags = [
            "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
            "--disable-background-networking", "--disable-component-update", "--hide-scrollbars",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            f"--user-data-dir={profile}", "--remote-debugging-pipe",
            *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        # It reads descriptor 3, and writes to 4.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", *flags],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, start_new_session=True)
        add_cleanup(self.process.communicate)
        add_cleanup(os.killpg, self.process.pid, signal.SIGKILL)
        self.unread, self.calls, self.session = b"", 0, {}
        self.errors = []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Runtime.enable")
        self.call("Log.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def call(self, method, **params):
        self.calls += 1
        message = {"id": self.calls, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        while (answer := self._receive()).get("id") != self.calls:
            self._note(answer)
        assert "error" not in answer, answer
        return answer["result"]

    def _receive(self):
        while b"\0" not in self.unread:
            ready = select.select([self.process.stdout], [], [], ANSWER_SECONDS)[0]
            more = self.process.stdout.read(1 << 20) if ready else b""
            assert more, "Chromium does not answer"
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def _note(self, event):
        """Keeps uncaught errors, and what the page's security policy refused."""
        params = event.get("params", {})
        if "exceptionDetails" in params or params.get("entry", {}).get("source") == "security":
            self.errors.append(params)

    def open(self, url, size=LAPTOP):
        self.resize(size)
        self.call("Page.navigate", url="about:blank")
        self.call("Page.navigate", url=url)

    def resize(self, size, scale=1):
        self.call("Emulation.setDeviceMetricsOverride", width=size[0], height=size[1],
                  deviceScaleFactor=scale, mobile=False)

    def prefer(self, scheme):
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])

    def evaluate(self, expression):
        """Its value, or None if it throws."""
        result = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                           awaitPromise=True)
        return None if "exceptionDetails" in result else result["result"].get("value")

    def select(self, selector, value):
        """The JavaScript expression `value` for each element `e` that matches and is displayed."""
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})]"
            f".filter((e) => e.checkVisibility()).map((e) => {value})") or []

    def text(self, selector):
        return " ".join(" ".join(self.select(selector, "e.innerText")).split())

    def press_enter(self):
        for kind in "keyDown", "keyUp":
            self.call("Input.dispatchKeyEvent", type=kind, key="Enter", windowsVirtualKeyCode=13,
                      text="\r")

    def type(self, text):
        self.call("Input.insertText", text=text)

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
