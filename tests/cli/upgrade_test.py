"""Replacing the program: by --take-over, and by a restart under systemd's protocols."""

import concurrent.futures
import os
import pathlib
import re
import signal
import socket
import subprocess
import sys
import time
import unittest

import running
from proxy_process import PATIENCE, PROGRAM, ProcessTest, answer, get, wait_for

DEPLOY = pathlib.Path(__file__).parents[2] / "deploy"


class UpgradeTest(ProcessTest):
    def assert_nothing_is_lost(self, replace):
        """Calls `replace` three times, while wrk, h2load and a prober keep asking."""
        url = f"http://127.0.0.1:{self.port}"
        wrk = self.start("wrk", "-t1", "-c8", "-d1h", "--timeout", "1m", url + "/wrk")
        done = False
        h2load_runs = []

        def run_h2load():
            # It opens no new connection after a GOAWAY, so each run sends its requests at once.
            while not done:
                said = subprocess.run(["h2load", "-n16", "-c4", "-m4", url + "/h2load"], text=True,
                                      capture_output=True, timeout=PATIENCE).stdout
                self.assertIn("16 succeeded, 0 failed", said)
                h2load_runs.append(said)

        def probe():
            while not done:
                self.assertEqual(get(self.admin, "/healthz")[0], 200)
                time.sleep(0.002)

        def await_traffic():
            since = len(self.app.requests)
            wait_for(lambda: any(each.done() for each in clients) or
                     {"/wrk", "/h2load"} <= {path for path, _ in self.app.requests[since:]})

        with concurrent.futures.ThreadPoolExecutor() as pool:
            clients = [pool.submit(run_h2load), pool.submit(probe)]
            try:
                for _ in range(3):
                    await_traffic()
                    replace()
                await_traffic()
            finally:
                done = True
        for client in clients:
            client.result()
        wrk.send_signal(signal.SIGINT)
        wrk.await_line("Requests/sec")
        self.assertNotRegex(wrk.said(), "Socket errors|Non-2xx")
        print("wrk:", re.search(r"\d+ requests", wrk.said())[0], "h2load:", 16 * len(h2load_runs))


class Takeover(UpgradeTest):
    def proxy(self, *flags, **options):
        return self.start(PROGRAM, "proxy", *flags, "--control", self.control, "--take-over",
                          **options)

    def test_it_refuses_and_loses_nothing_under_load(self):
        flags = [*self.flags(), "--observe", "--drain-delay", "1h"]
        proxies = [self.proxy(*flags).await_line("admin on")]

        def replace():
            proxies.append(self.proxy(*flags).await_line("took over"))
            self.assertEqual(proxies[-2].status(), 0)
            self.assertIn("drained", proxies[-2].said())

        self.assert_nothing_is_lost(replace)

    def test_probes_reach_the_new_process_while_the_old_one_finishes(self):
        old = self.proxy(*self.flags(), "--name", "old").await_line("admin on")
        slow = self.start_slow_request(self.port)
        self.proxy(*self.flags(), "--name", "new").await_line("took over")
        for _ in range(20):
            self.assertEqual(get(self.admin, "/readyz")[0], 200)
            self.assertIn('"new"', get(self.admin, "/status")[1])
        self.app.released.set()
        self.assertEqual(answer(slow), (200, "/slow"))
        self.assertEqual(old.status(), 0)

    def test_unix_sockets_are_kept_added_and_removed_as_the_new_file_says(self):
        kept, dropped, added, admin = (self.folder / name for name in ["k", "d", "a", "admin"])
        more = "admin: unix:admin"
        old = self.proxy(*self.file("unix:k", "unix:d", more=more)).await_line("admin on")
        inode = kept.stat().st_ino
        relative = self.file("unix:k", "unix:a", more=more)[1].name
        new = self.proxy("--config", relative, cwd=self.folder).await_line("took over")
        self.assertEqual(old.status(), 0)
        self.assertEqual([get(each)[0] for each in [kept, added, admin]], [200] * 3)
        self.assertEqual(kept.stat().st_ino, inode)
        self.assertFalse(dropped.exists())
        self.assertRegex(old.said(), r"no proxy is at .* to take over from")
        self.assertRegex(old.said(), r"does not listen on \S*/d\n")
        self.assertEqual(old.said().count("does not listen"), 1)
        self.assertEqual(self.control.stat().st_mode & 0o777, 0o600)
        new.terminate()
        self.assertEqual(new.status(), 0)
        self.assertEqual([each for each in self.folder.iterdir() if each.is_socket()], [])

    def test_a_key_under_way_is_neither_forwarded_twice_nor_left_unknown(self):
        flags = self.file(self.port, route="idempotency: on")
        keyed = {"method": "POST", "headers": {"Idempotency-Key": "order-1"}}
        old = self.proxy(*flags).await_line("listening on")
        slow = self.start_slow_request(self.port, **keyed)
        self.proxy(*flags).await_line("took over")
        self.assertEqual(get(self.port, "/slow", **keyed)[0], 409)
        self.app.released.set()
        self.assertEqual(answer(slow), (200, "/slow"))
        self.assertEqual(old.status(), 0)
        self.assertEqual(get(self.port, "/slow", **keyed), (200, "/slow"))
        self.assertEqual(len(self.app.requests), 1)

    def test_a_new_process_that_fails_leaves_the_old_one_as_it_was(self):
        file = self.folder / "k"
        old = self.proxy(*self.file(self.port, "unix:k")).await_line("listening on")
        with socket.create_server(("127.0.0.1", 0)) as other:
            taken = other.getsockname()[1]
            for flags, cause in [
                (self.file(self.port, more="mistake: 1"), "unknown key"),
                (self.file(self.port, "unix:k", taken), "in use"),
                (self.file(self.port, "unix:k", more=f"admin: {taken}"), "in use"),
                (self.file("unix:k", route="idempotency: on", more="store: sqlite:no/db"), "no/db"),
            ]:
                new = self.proxy(*flags)
                self.assertNotEqual(new.status(), 0)
                self.assertIn(cause, new.said())
                self.assertEqual([get(self.port)[0], get(file)[0]], [200, 200])
        wait_for(lambda: old.said().count("goes on serving") == 3, old.said)
        old.terminate()
        self.assertEqual(old.status(), 0)
        self.assertFalse(file.exists() or self.control.exists())

    def test_a_new_process_waits_for_dns_and_can_be_stopped_meanwhile(self):
        old = self.proxy(*self.file(self.port)).await_line("listening on")
        with socket.socket(type=socket.SOCK_DGRAM) as silent:
            silent.bind(("127.0.0.1", 0))
            dns = f"dns: {{servers: ['127.0.0.1:{silent.getsockname()[1]}'], timeout: 100ms}}"
            flags = self.file(self.port, more=dns)
            flags[1].write_text(flags[1].read_text().replace("endpoints: [", "endpoints: [a.test:"))
            new = self.proxy(*flags).await_line("a.test cannot be looked up")
            new.terminate()
            self.assertNotEqual(new.status(), 0)
        self.assertIn("told to stop, so the running proxy keeps its sockets", new.said())
        old.await_line("goes on serving")
        self.assertEqual(get(self.port)[0], 200)

    def test_one_takeover_goes_at_a_time_and_ends_with_its_connection(self):
        old = self.proxy(*self.flags()).await_line("admin on")
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as first:
            first.connect(str(self.control))
            first.send(b"take over")
            old.await_line("is taking over")
            second = self.proxy(*self.flags())
            self.assertEqual(second.status(), 1)
            self.assertIn("already being taken over", second.said())
        old.await_line("goes on serving")
        self.proxy(*self.flags()).await_line("took over")
        self.assertEqual(old.status(), 0)

    def test_only_the_flag_replaces_a_proxy_and_a_killed_one_is_no_obstacle(self):
        old = self.proxy(*self.flags()).await_line("admin on")
        second = self.start(PROGRAM, "proxy", *self.flags(), "--control", self.control)
        self.assertEqual(second.status(), 1)
        self.assertIn("add --take-over", second.said())
        old.kill()
        old.wait()
        self.proxy(*self.flags()).await_line("admin on")
        self.assertEqual(get(self.port)[0], 200)


# What systemd does at each start of a service: it passes the same sockets, from descriptor 3 on.
ACTIVATE = """
import fcntl, os, sys
sockets = [fcntl.fcntl(int(each), fcntl.F_DUPFD_CLOEXEC, 100) for each in sys.argv[1].split()]
for number, each in enumerate(sockets, 3):
    os.dup2(each, number)
os.environ.update(LISTEN_PID=str(os.getpid()), LISTEN_FDS=str(len(sockets)))
os.execv(sys.argv[2], sys.argv[2:])
"""


class Systemd(UpgradeTest):
    def activate(self, addresses, *flags, how=()):
        listen = [f"--listen={each}" for each in addresses]
        command = ["systemd-socket-activate", *how, *listen, PROGRAM, "proxy", *flags]
        return self.start(*command).await_line(f"as {2 + len(addresses)}.")

    def test_the_first_client_starts_the_proxy_and_the_socket_file_stays(self):
        file = self.folder / "k"
        proxy = self.activate([file, f"127.0.0.1:{self.port}", f"127.0.0.1:{self.admin}"],
                              *self.file(self.port, "unix:k"), "--admin", self.admin)
        self.assertEqual([get(file)[0], get(self.port)[0], get(self.admin)[0]], [200] * 3)
        proxy.send_signal(signal.SIGHUP)
        proxy.await_line("reloaded").terminate()
        self.assertEqual(proxy.status(), 0)
        self.assertTrue(file.is_socket())

    def test_a_socket_that_nothing_would_serve_is_an_error(self):
        other = self.reserve_port()
        proxy = self.activate([f"127.0.0.1:{other}"], *self.flags())
        running.listening(other)
        self.assertEqual(proxy.status(), 2)
        self.assertIn(f"systemd listens on 127.0.0.1:{other}, which is neither", proxy.said())

    def test_a_datagram_socket_is_an_error(self):
        proxy = self.activate([self.folder / "d"], *self.flags(), how=["--datagram"])
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as client:
            client.sendto(b"x", str(self.folder / "d"))
        self.assertEqual(proxy.status(), 2)
        self.assertIn("use ListenStream=", proxy.said())

    def test_its_sockets_cannot_be_taken_over(self):
        flags = [*self.flags(), "--control", self.control]
        self.activate([f"127.0.0.1:{self.port}"], *flags)
        self.assertEqual(get(self.port)[0], 200)
        new = self.start(PROGRAM, "proxy", *flags, "--take-over")
        self.assertEqual(new.status(), 1)
        self.assertIn("systemctl restart", new.said())

    def test_a_restart_refuses_and_loses_nothing_under_load(self):
        sockets = [self.enterContext(socket.create_server(("127.0.0.1", port), backlog=1024))
                   for port in [self.port, self.admin]]
        numbers = [each.fileno() for each in sockets]

        def start():
            return self.start(sys.executable, "-c", ACTIVATE, " ".join(map(str, numbers)), PROGRAM,
                              "proxy", *self.flags(), "--observe",
                              pass_fds=numbers).await_line("admin on")

        def restart():
            proxies[-1].terminate()
            self.assertEqual(proxies[-1].status(), 0)
            proxies.append(start())

        proxies = [start()]
        self.assert_nothing_is_lost(restart)

    def test_the_manager_hears_of_each_change_and_its_watchdog_is_fed(self):
        manager = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        manager.settimeout(PATIENCE)
        manager.bind(f"\0seawall-test-{self.port}")
        flags = self.file(self.port)

        def start(**variables):
            variables["NOTIFY_SOCKET"] = f"@seawall-test-{self.port}"
            return self.start(PROGRAM, "proxy", *flags, env=os.environ | variables)

        proxy = start()
        self.assertEqual(manager.recv(99), b"READY=1")
        self.assertEqual(get(self.port)[0], 200)
        good = flags[1].read_text()
        for text in ["mistake", good]:
            flags[1].write_text(text)
            before = time.monotonic_ns() // 1000
            proxy.send_signal(signal.SIGHUP)
            began = int(re.fullmatch(rb"RELOADING=1\nMONOTONIC_USEC=(\d+)", manager.recv(99))[1])
            self.assertTrue(before <= began <= time.monotonic_ns() // 1000)
            self.assertEqual(manager.recv(99), b"READY=1")
        proxy.terminate()
        self.assertEqual(manager.recv(99), b"STOPPING=1")
        self.assertEqual(proxy.status(), 0)

        start(WATCHDOG_USEC="40000")
        self.assertEqual(sorted(manager.recv(99) for _ in range(5)),
                         [b"READY=1"] + [b"WATCHDOG=1"] * 4)

    def test_systemd_accepts_the_units(self):
        for name in ["seawall.service", "seawall.socket"]:
            text = (DEPLOY / name).read_text()
            (self.folder / name).write_text(re.sub(r"(?m)^(Exec\w+)=seawall", rf'\1="{PROGRAM}"',
                                                   text))
        verify = self.start("systemd-analyze", "verify", "--man=no", "--recursive-errors=no",
                            *self.folder.glob("seawall.*"))
        self.assertEqual(verify.status(), 0, verify.said())
        self.assertNotIn("seawall.", verify.said())


if __name__ == "__main__":
    unittest.main()
