"""The real program follows a Service through a real API server."""

import os
import shutil
import signal
import subprocess
import unittest

import running
from cluster import CREDENTIALS, POD_ENVIRONMENT, PORT, ClusterTest, endpoint
from processes import Load, Process, Proxy, ask, eventually, start_replica

A, B, C = "10.244.0.2", "10.244.0.3", "10.244.0.4"
READS_AND_WRITES = ["GET", "POST"] * 3
TERMINATING = {"ready": False, "serving": True, "terminating": True}


class Discovery(ClusterTest):
    def allow(self, account="default"):
        self.create("Role", account, rules=[{
            "apiGroups": ["discovery.k8s.io"], "resources": ["endpointslices"],
            "verbs": ["list", "watch"]}])
        self.create("RoleBinding", account, roleRef={"kind": "Role", "name": account},
                    subjects=[{"kind": "ServiceAccount", "name": account}])

    def start_in_pod(self, upstream="kubernetes://orders:http", port=8080):
        flags = f"proxy --threads 2 --listen {port} --admin {port + 1000} --upstream {upstream}"
        return Proxy(flags.split(), self.addCleanup, port, port + 1000, env=POD_ENVIRONMENT)

    def start(self, *replicas):
        """Returns a proxy that has a Role and a token."""
        for ip in replicas:
            start_replica(ip, self.addCleanup)
        self.allow()
        self.mount_credentials()
        return self.start_in_pod()

    def start_pod(self, ip):
        """Does the kubelet's part. The real controller then writes the slices."""
        replica = start_replica(ip, self.addCleanup)
        self.create("Pod", ip, labels={"app": "orders"}, spec={
            "nodeName": "node", "containers": [{"name": "orders", "image": "orders"}]})
        self.call("PATCH", "Pod", f"/{ip}/status", {"status": {
            "phase": "Running", "podIP": ip, "podIPs": [{"ip": ip}],
            "conditions": [{"type": "Ready", "status": "True"}]}})
        return replica

    def test_a_rolling_replacement_of_all_replicas_loses_no_request(self):
        self.cluster.start_slice_controller(self.addCleanup)
        self.cluster.create("Node", "node")
        self.create("Service", "orders", spec={
            "selector": {"app": "orders"},
            "ports": [{"name": "http", "port": 80, "targetPort": 9000}]})
        pods = {ip: self.start_pod(ip) for ip in (A, B, C)}
        proxy = self.start()
        proxy.comes_to_have(*pods)

        def roll(load, subnet, stops_at_once):
            for number, old in enumerate(list(pods), 1):
                new = f"10.244.{subnet}.{number}"
                pods[new] = self.start_pod(new)
                load.reaches(new)
                leaving = pods.pop(old)
                if stops_at_once:
                    leaving.signal(signal.SIGTERM)
                    leaving.wait()
                    load.reaches(new)
                self.call("DELETE", "Pod", f"/{old}")
                proxy.comes_to_have(*pods)
                leaving.signal(signal.SIGTERM)
                self.assertEqual(leaving.wait(), 0)
                self.call("DELETE", "Pod", f"/{old}?gracePeriodSeconds=0")
            load.reaches(new)

        # As with a pause in preStop: a pod has left the slices before it stops.
        with Load(proxy.port, READS_AND_WRITES) as load:
            roll(load, 1, stops_at_once=False)
        self.assertEqual(load.lost, [])
        # Without one, a write may cross a replica's close, and nobody can know if it ran.
        with Load(proxy.port, ["GET"] * 6) as load:
            roll(load, 2, stops_at_once=True)
        self.assertEqual(load.lost, [])

    def test_a_crash_of_the_api_server_loses_no_request_and_a_new_token_is_used_after_it(self):
        self.add_slice("one", [endpoint(A)])
        proxy = self.start(A, B)
        with Load(proxy.port, READS_AND_WRITES) as load:
            load.reaches(A)
            self.create("ServiceAccount", "next")
            self.allow("next")
            self.mount_credentials("next")
            self.call("DELETE", "ServiceAccount", "/default")
            self.cluster.stop_api_server()
            try:
                proxy.says(f"cannot be reached: connection_refused); keeping {A}:9000")
                load.reaches(A)
                self.assertEqual(ask(proxy.admin_port, "/readyz")[0], 200)
            finally:
                self.cluster.start_api_server()
            self.change_slice("one", [endpoint(B)])
            load.reaches(B)
        self.assertEqual(load.lost, [])
        proxy.says("is being watched again")
        proxy.comes_to_have(B)

    def test_a_version_that_has_become_too_old_is_followed_by_a_new_list(self):
        self.add_slice("one", [endpoint(A)])
        proxy = self.start()
        eventually(lambda: self.cluster.requests_of(self.namespace)[-1:] == ["watch"])
        self.add_slice("two", [endpoint(B)])
        proxy.comes_to_have(A, B)
        # The proxy sees its watch end in order, but only once the server has lost the history of
        # a later write.
        proxy.signal(signal.SIGSTOP)
        self.make_namespace()
        self.cluster.stop_api_server(signal.SIGTERM)
        self.cluster.start_api_server()
        self.call("DELETE", "EndpointSlice", "/one")
        before, said = len(self.cluster.requests_of(self.namespace)), len(proxy.lines)
        proxy.signal(signal.SIGCONT)
        proxy.comes_to_have(B)
        self.assertEqual(self.cluster.requests_of(self.namespace)[before:][:2], ["watch", "list"])
        self.assertNotIn("cannot be watched", "".join(proxy.lines[said:]))

    def test_a_bad_token_and_a_missing_role_are_explained_and_keep_the_proxy_unready(self):
        start_replica(A, self.addCleanup)
        self.add_slice("one", [endpoint(A)])
        self.mount_credentials(token="expired")
        proxy = self.start_in_pod()
        proxy.says(f"401: the API server does not accept the token in {CREDENTIALS}/token")
        self.mount_credentials()
        proxy.says(f"403: the service account needs a Role in namespace {self.namespace}")
        self.assertEqual(ask(proxy.admin_port, "/readyz"), (503, "starting\n"))
        self.assertIn("no_endpoint", ask(proxy.port)[1])
        self.allow()
        proxy.says(f"kubernetes://orders:http is at {A}:9000")
        self.assertEqual(ask(proxy.admin_port, "/readyz")[0], 200)
        self.assertEqual(ask(proxy.port), (200, A))

    def test_a_new_process_takes_over_only_once_it_has_listed_the_service(self):
        start_replica(A, self.addCleanup)
        self.add_slice("one", [endpoint(A)])
        self.allow()
        self.mount_credentials()
        flags = ("proxy --listen 8080 --admin 9901 --upstream kubernetes://orders:http"
                 " --control @seawall --take-over").split()
        old = Proxy(flags, self.addCleanup, env=POD_ENVIRONMENT)
        eventually(lambda: self.cluster.requests_of(self.namespace)[-1:] == ["watch"])
        self.mount_credentials(token="expired")
        with Load(old.port, READS_AND_WRITES) as load:
            new = Process([os.environ["SEAWALL_PROGRAM"], *flags], self.addCleanup,
                          env=POD_ENVIRONMENT)
            new.says("401")
            load.reaches(A)
            self.assertIsNone(old.process.poll())
            self.mount_credentials()
            new.says("took over")
            self.assertEqual(old.wait(), 0)
            load.reaches(A)
        self.assertEqual(load.lost, [])

    def test_a_missing_service_or_port_is_explained(self):
        proxy = self.start()
        proxy.says("has no EndpointSlice; check the Service's name and namespace")
        self.add_slice("one", [endpoint(A)], [{"name": "web", "port": 9000}])
        proxy.says("has no such port; give a port's name, or its number on the pods: web (9000)")
        self.assertEqual(ask(proxy.port)[0], 503)
        self.assertEqual(ask(proxy.admin_port, "/readyz")[0], 503)
        self.change_slice("one", [])
        proxy.says("has no pod")
        self.assertEqual(ask(proxy.admin_port, "/readyz")[0], 200)

    def test_a_terminating_pod_gets_requests_only_while_none_is_ready(self):
        self.add_slice("one", [endpoint(A, conditions=TERMINATING), endpoint(B)])
        proxy = self.start(A, B)
        self.assertEqual({ask(proxy.port)[1] for _ in range(10)}, {B})
        self.change_slice("one", [endpoint(A, conditions=TERMINATING),
                                  endpoint(B, conditions={"ready": False, "serving": False})])
        proxy.says(f"has only pods that are terminating; using {A}:9000")
        self.assertEqual({ask(proxy.port)[1] for _ in range(10)}, {A})

    def test_a_port_that_is_marked_h2c_is_spoken_to_in_http2(self):
        start_replica(A, self.addCleanup, protocol="h2c")
        self.add_slice("one", [endpoint(A)],
                       [{"name": "http", "port": 9000, "appProtocol": "kubernetes.io/h2c"}])
        self.assertEqual(ask(self.start().port), (200, A))

    def test_a_dual_stack_pod_is_one_replica_that_can_be_reached_at_either_address(self):
        pod = {"kind": "Pod", "name": "one"}
        self.add_slice("four", [endpoint(A, targetRef=pod)])
        self.add_slice("six", [endpoint("fd00::2", targetRef=pod)], family="IPv6")
        proxy = self.start()
        proxy.comes_to_have(A)
        if subprocess.run("ip address add fd00::2 dev lo nodad".split()).returncode != 0:
            self.skipTest("the kernel has no IPv6")
        start_replica("fd00::2", self.addCleanup)
        self.assertEqual(ask(proxy.port), (200, "fd00::2"))

    def test_past_the_limit_each_proxy_says_so_and_takes_a_subset_of_its_own(self):
        for number in range(5):
            self.add_slice(f"s{number}", [endpoint(f"10.244.{number}.{i + 1}") for i in range(220)])
        proxies = [self.start(), self.start_in_pod(port=8081)]
        for proxy in proxies:
            proxy.says("1100 replicas were found, and the limit is 1000")
            proxy.says("is at")
            self.assertEqual(len(proxy.replicas()), 1000)
        before = set(proxies[0].replicas())
        self.assertNotEqual(before, set(proxies[1].replicas()))
        self.add_slice("more", [endpoint("10.244.9.1")])
        proxies[0].says("is at")
        self.assertLessEqual(len(before - set(proxies[0].replicas())), 1)

    def test_outside_a_pod_a_file_names_the_server_and_a_reload_keeps_the_watch(self):
        for ip in (A, B):
            start_replica(ip, self.addCleanup)
        self.add_slice("one", [endpoint(A, zone="east"), endpoint(B, zone="west")])
        self.allow()
        self.mount_credentials()
        folder = running.make_folder(self.addCleanup)
        for name in ("token", "ca.crt"):
            shutil.copy(CREDENTIALS / name, folder)
        shutil.rmtree(CREDENTIALS)
        file = folder / "seawall.yaml"
        server, service = f"https://127.0.0.1:{PORT}", f"kubernetes://orders.{self.namespace}"

        def configure(zone, upstream):
            file.write_text(
                f"threads: 1\nadmin: 9901\nzone: {zone}\n"
                f"kubernetes: {{server: '{server}', ca: ca.crt, token_file: token}}\n"
                f"listeners: [{{address: 8080, routes: [{{upstream: {upstream}}}]}}]\n"
                f"upstreams: {{{upstream}: {{endpoints: '{service}'}}}}\n")

        configure("east", "first")
        proxy = Proxy(["proxy", "--config", file], self.addCleanup, env={})
        self.assertEqual({ask(proxy.port)[1] for _ in range(10)}, {A})
        eventually(lambda: self.cluster.requests_of(self.namespace)[-1] == "watch")
        before = self.cluster.requests_of(self.namespace)
        configure("west", "second")
        proxy.signal(signal.SIGHUP)
        proxy.says("reloaded")
        self.assertEqual({ask(proxy.port)[1] for _ in range(10)}, {B})
        self.assertEqual(self.cluster.requests_of(self.namespace), before)
        proxy.signal(signal.SIGTERM)
        self.assertEqual(proxy.wait(), 0)

    def test_a_server_with_another_authority_is_not_given_the_token(self):
        self.mount_credentials()
        shutil.copy(running.make_identity(running.make_folder(self.addCleanup))[0],
                    CREDENTIALS / "ca.crt")
        self.start_in_pod().says("cannot be reached: tls_certificate_error")
        self.assertEqual(self.cluster.requests_of(self.namespace), [])

    def test_without_a_server_or_credentials_the_proxy_does_not_start(self):
        shutil.rmtree(CREDENTIALS, ignore_errors=True)
        command = [os.environ["SEAWALL_PROGRAM"], "proxy", "--listen=0",
                   "--upstream=kubernetes://orders:http"]
        for environment, cure in (({}, "run in a pod, or set kubernetes.server"),
                                  (POD_ENVIRONMENT, "automountServiceAccountToken: true")):
            program = Process(command, self.addCleanup, env=environment)
            program.says(cure)
            self.assertNotEqual(program.wait(), 0)


if __name__ == "__main__":
    unittest.main()
