"""Runs the configuration blocks of docs/recipes on the real nginx, HAProxy and Traefik.

Only addresses, file names and the size of the rate limit are replaced.
"""

import os
import pathlib
import re
import shutil
import ssl
import sys
import time
import unittest

import running
from clients_test import ask, connect, start_echo

RECIPES = pathlib.Path(__file__).parents[2] / "docs" / "recipes"
SKIPPED = 77
FORGERIES = ["X-Forwarded-For: 127.9.9.{}", "Forwarded: for=127.9.9.{}", "X-Real-IP: 127.9.9.{}",
             "X-Forwarded-Proto: forged", "X-Forwarded-Prefix: /forged", "X-Request-Start: forged",
             "Seawall-Criticality: critical_plus", "Seawall-Pressure: 1", "Seawall-Attempt: 3"]


def block(page, language, index):
    text = (RECIPES / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)[index]


def replaced(text, replacements):
    for old, new in replacements.items():
        assert old in text, f"the recipe no longer has {old!r}"
        text = text.replace(old, str(new))
    return text


def find_program(name):
    return shutil.which(name, path=os.environ["PATH"] + os.pathsep + "/usr/sbin")


class Recipe:
    """A subclass gives the `program`, its blocks' `language`, and `command`."""

    index = 0

    def setUp(self):
        if not find_program(self.program):
            self.assertFalse(os.environ.get("SEAWALL_NO_SKIPS"), f"{self.program} is missing")
            self.skipTest(f"{self.program} is not installed")
        self.folder = running.make_folder(self.addCleanup)
        self.application = start_echo(self.addCleanup)

    def seawall_file(self):
        return replaced(block(f"{self.program}.md", "yaml", self.index), {
            "0.0.0.0:8080": "127.0.0.1:0", "10.0.0.5": "127.0.0.1", "100/s": "1/d",
            "127.0.0.1:9000": f"127.0.0.1:{self.application.server_port}"})

    def start(self, observe=False):
        """The first replica is down, so the front proxy must try the second."""
        settings = replaced(self.seawall_file(), {"observe: true": f"observe: {observe}"})
        _, seawall = running.start_proxy(settings, self.addCleanup)
        self.port = running.reserve_port(self.addCleanup)
        down = f"127.0.0.1:{running.reserve_port(self.addCleanup)}"
        front = replaced(block(f"{self.program}.md", self.language, self.index),
                         {"app1:8080": down, "app2:8080": seawall})
        running.start_server([find_program(self.program), *self.command(front)], self.port,
                             self.folder, self.folder, self.addCleanup)

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def connect(self, source):
        return connect(self.port, source)

    def ask(self, source, forgery=0):
        return ask(self.connect(source), *(line.format(forgery) for line in FORGERIES))

    def test_each_client_has_one_allowance_whatever_it_forges(self):
        self.start()
        sources = ["127.0.0.2", "127.0.0.2", "127.0.0.3", "127.0.0.3"]
        statuses = [self.ask(source, n).status for n, source in enumerate(sources)]
        self.assertEqual(statuses, [200, 429, 200, 429])

    def test_observe_refuses_nothing_and_no_forged_claim_reaches_the_application(self):
        self.start(observe=True)
        for answer in [self.ask("127.0.0.2"), self.ask("127.0.0.2")]:
            self.assertEqual(answer.status, 200)
            self.assertEqual(answer.seen["seawall-criticality"], "critical")
            self.assertEqual(answer.seen["seawall-attempt"], "1")
            self.assertNotIn("seawall-pressure", answer.seen)
            self.check_forwarding(answer.seen)

    def check_forwarding(self, seen):
        self.assertEqual(seen["x-forwarded-proto"], "http")
        self.assertNotIn("x-forwarded-prefix", seen)
        self.assertRegex(seen.get("x-request-start", ""), self.request_start)


class Nginx(Recipe, unittest.TestCase):
    program = language = "nginx"
    request_start = r"^t=\d{10}\.\d{3}$"

    def command(self, front):
        front = replaced(front, {"listen 80;": f"listen 127.0.0.1:{self.port};"})
        paths = "".join(f"{kind}_temp_path .;"
                        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        file = self.write("nginx.conf", "daemon off; master_process off; pid pid; events {}"
                          f" http {{ access_log off; {paths}\n{front} }}")
        return ["-e", "stderr", "-p", self.folder, "-c", file]


class Haproxy(Recipe, unittest.TestCase):
    program = language = "haproxy"
    request_start = r"^t=\d{13}$"
    bind = "bind :80"

    def command(self, front):
        front = replaced(front, {self.bind: f"bind 127.0.0.1:{self.port}"})
        return ["-db", "-f", self.write("haproxy.cfg", "global\n  maxconn 100\n" + front)]


class HaproxyPassingTls(Haproxy):
    index = 1
    bind = "bind :443"

    def seawall_file(self):
        self.pem, key = running.make_identity(self.folder)
        return replaced(super().seawall_file(), {"shop.pem": self.pem, "shop.key": key})

    def connect(self, source):
        context = ssl.create_default_context(cafile=self.pem)
        return context.wrap_socket(super().connect(source), server_hostname="127.0.0.1")

    def check_forwarding(self, seen):
        self.assertEqual(seen["x-forwarded-proto"], "https")
        self.assertRegex(seen["x-forwarded-for"], r", 127\.0\.0\.2$")


class Traefik(Recipe, unittest.TestCase):
    program = "traefik"
    language = "toml"
    request_start = "^$"

    def command(self, front):
        return ["--global.checkNewVersion=false", "--global.sendAnonymousUsage=false",
                f"--entryPoints.web.address=127.0.0.1:{self.port}",
                f"--providers.file.filename={self.write('shop.toml', front)}"]

    def start(self, observe=False):
        super().start(observe)
        deadline = time.monotonic() + running.START_SECONDS
        while self.ask("127.0.0.4").status == 404:  # It listens before it has read its routes.
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.02)


if __name__ == "__main__":
    result = unittest.main(exit=False, verbosity=2).result
    sys.exit(1 if not result.wasSuccessful() else SKIPPED if result.skipped else 0)
