"""Helm installs the chart on a real API server, and the pods that result start the real program."""

import concurrent.futures
import json
import os
import re
import shutil
import signal
import subprocess
import unittest

import yaml

import running
from cluster import CREDENTIALS, POD_ENVIRONMENT, ClusterTest, endpoint
from processes import HERE, Process, Proxy, ask, eventually, start_replica

ROOT = HERE.parent.parent
CHART = ROOT / "deploy/helm"
POD_IP, REPLICA_IP = "10.244.0.1", "10.244.0.2"
NO_DELAY = {"delaySeconds": 0}


class Chart(ClusterTest):
    def helm(self, *arguments, values=None):
        folder = self.cluster.folder
        environment = {"PATH": os.environ["PATH"], "HOME": folder, "HELM_NAMESPACE": self.namespace,
                       "KUBECONFIG": self.cluster.kubeconfig}
        return subprocess.run(
            ["helm", *arguments, "--values=-"], input=json.dumps(values or {}), env=environment,
            text=True, capture_output=True)

    def install(self, chart, values, deployment):
        """Returns the template of the Deployment's pods, as the server has it."""
        result = self.helm("install", "edge", chart, values=values)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return self.call("GET", "Deployment", f"/{deployment}")["spec"]["template"]

    def example(self):
        """The application's chart, with this one as its dependency."""
        chart = running.make_folder(self.addCleanup) / "shop"
        shutil.copytree(ROOT / "examples/helm", chart, ignore=shutil.ignore_patterns("charts"))
        shutil.copytree(CHART, chart / "charts/seawall")
        return chart

    def run_container(self, pod, container):
        """Does the kubelet's part, and returns once the probes pass."""
        shutil.rmtree(CREDENTIALS, ignore_errors=True)
        if pod.get("automountServiceAccountToken", True):
            self.mount_credentials(pod.get("serviceAccountName", "default"))
        arguments = container["args"]
        volumes = {each["name"]: each for each in pod.get("volumes", [])}
        for mount in container.get("volumeMounts", []):
            folder = running.make_folder(self.addCleanup)
            source = volumes[mount["name"]]["configMap"]["name"]
            for name, text in self.call("GET", "ConfigMap", f"/{source}")["data"].items():
                (folder / name).write_text(text)
            arguments = [each.replace(mount["mountPath"], str(folder)) for each in arguments]
        variables = {each["name"]: each["value"] for each in container.get("env", [])}
        proxy = Proxy(arguments, self.addCleanup, env=POD_ENVIRONMENT | variables)
        for name in ("startupProbe", "livenessProbe", "readinessProbe"):
            eventually(lambda: self.probe(container, name) == 200, proxy.log)
        return proxy

    @staticmethod
    def probe(container, name):
        request = container[name]["httpGet"]
        return ask(request["port"], request["path"], POD_IP)[0]

    def ask_service(self, name, template, path="/"):
        service = self.call("GET", "Service", f"/{name}")["spec"]
        self.assertLessEqual(service["selector"].items(), template["metadata"]["labels"].items())
        return ask(service["ports"][0]["targetPort"], path, POD_IP)

    def assert_scraped(self, template):
        annotations = template["metadata"]["annotations"]
        port, path = (annotations["prometheus.io/" + key] for key in ("port", "path"))
        self.assertIn("seawall_requests_total", ask(int(port), path, POD_IP)[1])

    def assert_restricted(self, spec):
        """The strictest of the Pod Security Standards admits a pod like this."""
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.cluster.call("PATCH", "Namespace", rest=f"/{self.namespace}",
                          body={"metadata": {"labels": labels}})
        self.create("Pod", "restricted", spec=spec)
        self.assertTrue(spec["containers"][0]["securityContext"]["readOnlyRootFilesystem"])

    def test_a_standalone_proxy_follows_a_service_in_another_namespace_with_the_charts_role(self):
        elsewhere = self.make_namespace()
        start_replica(REPLICA_IP, self.addCleanup)
        template = self.install(CHART, {
            "upstreams": [f"kubernetes://orders.{elsewhere}:http"], "observe": True,
            "deadline": "20s", "trustedPeers": ["10.244.0.0/16"], "accessLog": True,
            "drain": NO_DELAY}, "edge-seawall")
        pod = template["spec"]
        self.add_slice("empty", [], namespace=elsewhere)
        proxy = self.run_container(pod, pod["containers"][0])
        eventually(lambda: "watch" in self.cluster.requests_of(self.namespace))
        self.add_slice("one", [endpoint(REPLICA_IP)], namespace=elsewhere)
        proxy.comes_to_have(REPLICA_IP)
        self.assertEqual(self.ask_service("edge-seawall", template), (200, REPLICA_IP))
        self.assertEqual(self.cluster.requests_of(self.namespace)[-2:], ["list", "watch"])
        self.assertEqual(self.call("GET", "Role")["items"], [])
        self.assert_scraped(template)
        self.assert_restricted(pod)
        proxy.signal(signal.SIGTERM)
        self.assertEqual(proxy.wait(), 0)

    def test_a_standalone_proxy_takes_the_manuals_configuration(self):
        start_replica(REPLICA_IP, self.addCleanup)
        self.add_slice("one", [endpoint(REPLICA_IP)])
        template = self.install(CHART, manual_block("config:"), "edge-seawall")
        self.run_container(template["spec"], template["spec"]["containers"][0])
        self.assertEqual(self.ask_service("edge-seawall", template), (200, REPLICA_IP))

    def test_a_change_to_the_configuration_replaces_the_pods(self):
        values = manual_block("config:")
        before = self.install(CHART, values, "edge-seawall")
        values["config"]["mistake"] = 1
        self.assertEqual(self.helm("upgrade", "edge", CHART, values=values).returncode, 0)
        self.assertNotEqual(self.call("GET", "Deployment", "/edge-seawall")["spec"]["template"],
                            before)

    def test_a_sidecar_starts_before_its_application_and_drains_from_pre_stop(self):
        template = self.install(self.example(), {"seawall": {"drain": NO_DELAY}}, "shop")
        self.assert_drains(template)
        self.assertEqual(self.call("GET", "Role")["items"], [])
        self.assert_restricted({"containers": [{
            key: template["spec"]["initContainers"][0][key]
            for key in ("name", "image", "securityContext")}]})

    def test_the_manuals_plain_manifest_does_the_same(self):
        manifest = manual_block("apiVersion: apps/v1")
        deployment = self.call("POST", "Deployment", "?fieldValidation=Strict", manifest)
        self.create("Service", "shop", spec={
            "selector": {"app": "shop"}, "ports": [{"port": 80, "targetPort": 8080}]})
        template = deployment["spec"]["template"]
        sidecar = template["spec"]["initContainers"][0]
        sidecar["args"] = [each.replace("delay=5s", "delay=0s") for each in sidecar["args"]]
        self.assert_drains(template)

    def assert_drains(self, template):
        pod = template["spec"]
        [sidecar], [application] = pod["initContainers"], pod["containers"]
        self.assertEqual(sidecar["restartPolicy"], "Always")
        pause = application["lifecycle"]["preStop"]["sleep"]["seconds"]
        self.assertTrue(20 <= pause < pod["terminationGracePeriodSeconds"])
        proxy = self.run_container(pod, sidecar)
        replica = start_replica("127.0.0.1", self.addCleanup)
        self.assertEqual(self.probe(application, "readinessProbe"), 200)

        with concurrent.futures.ThreadPoolExecutor() as background:
            last = background.submit(self.ask_service, "shop", template, "/held")
            replica.says("holding")
            program, *arguments = sidecar["lifecycle"]["preStop"]["exec"]["command"]
            self.assertEqual(program, "seawall")
            hook = Process([os.environ["SEAWALL_PROGRAM"], *arguments], self.addCleanup)
            eventually(lambda: self.probe(sidecar, "readinessProbe") == 503, hook.log)
            self.assertIsNone(hook.process.poll())
            ask(9000, "/release")
            self.assertEqual(last.result(), (200, "127.0.0.1"))
        self.assertEqual(hook.wait(), 0)
        self.assertEqual(self.probe(sidecar, "livenessProbe"), 200)
        self.assert_scraped(template)
        proxy.signal(signal.SIGTERM)
        self.assertEqual(proxy.wait(), 0)

    def test_an_outbound_sidecar_follows_a_service_for_its_own_pod_only(self):
        start_replica(REPLICA_IP, self.addCleanup)
        self.add_slice("one", [endpoint(REPLICA_IP)])
        pod = self.install(self.example(), {"seawall": {
            "mode": "outbound", "upstreams": ["kubernetes://orders:http"], "deadline": False,
            "serviceAccountName": "default"}}, "shop")["spec"]
        proxy = self.run_container(pod, pod["initContainers"][0])
        self.assertNotIn("lifecycle", pod["initContainers"][0])
        self.assertEqual(ask(proxy.port), (200, REPLICA_IP))
        self.assertRaises(ConnectionRefusedError, ask, proxy.port, host=POD_IP)
        eventually(lambda: "watch" in self.cluster.requests_of(self.namespace))
        self.change_slice("one", [])
        proxy.comes_to_have()
        self.assertEqual(self.cluster.requests_of(self.namespace)[-2:], ["list", "watch"])

    def test_a_sidecars_variables_name_its_service_and_its_zone(self):
        zones = {REPLICA_IP: "east", "10.244.0.3": "west"}
        for ip in zones:
            start_replica(ip, self.addCleanup)
        self.add_slice("one", [endpoint(ip, zone=zone) for ip, zone in zones.items()])
        pod = self.install(self.example(), {"seawall": {
            "mode": "outbound", "serviceAccountName": "default", "zone": "${ZONE:-}",
            "upstreams": ["kubernetes://${SERVICE}:${PORT:-http}"],
            "env": [{"name": "ZONE", "value": "east"}, {"name": "SERVICE", "value": "orders"}]}},
            "shop")["spec"]
        proxy = self.run_container(pod, pod["initContainers"][0])
        self.assertEqual({ask(proxy.port) for _ in range(10)}, {(200, REPLICA_IP)})

    def test_the_pod_monitor_finds_the_admin_port_of_the_programs_own_version(self):
        values = {"upstreams": ["orders:80"], "podMonitor": {"create": True}}
        rendered = self.helm("template", CHART, values=values).stdout
        specs = {each["kind"]: each.get("spec") for each in yaml.safe_load_all(rendered)}
        template, monitor = specs["Deployment"]["template"], specs["PodMonitor"]
        [container] = template["spec"]["containers"]
        self.assertLessEqual(monitor["selector"]["matchLabels"].items(),
                             template["metadata"]["labels"].items())
        self.assertIn({"name": monitor["podMetricsEndpoints"][0]["port"], "containerPort": 9901},
                      container["ports"])
        self.assertFalse(template["spec"]["automountServiceAccountToken"])
        version = subprocess.check_output([os.environ["SEAWALL_PROGRAM"], "--version"], text=True)
        self.assertEqual(container["image"], "seawall:" + version.split()[-1])

    def test_values_that_cannot_work_are_refused_with_the_cure(self):
        config = manual_block("config:")["config"]
        for chart, values, cure in (
                (CHART, {}, "set upstreams"),
                (CHART, {"upstream": "orders:80"}, "upstream"),
                (CHART, {"config": config, "upstreams": [9000]}, "does not go with config"),
                (CHART, {"config": config, "port": 80}, "with the address 0.0.0.0:80,"),
                (self.example(), {"seawall": {"upstreams": [8080]}}, "give Seawall another port"),
                (self.example(), {"seawall": {"upstreams": [":8080"]}}, "another port"),
                (self.example(), {"seawall": {"port": 9901}}, "must differ"),
                (self.example(), {"seawall": {"upstreams": ["h2c://localhost:9901"]}},
                 "give Seawall another adminPort"),
                (self.example(), {"seawall": {"upstreams": ["kubernetes://orders"]}},
                 "set serviceAccountName")):
            result = self.helm("template", chart, values=values)
            self.assertNotEqual(result.returncode, 0)
            self.assertIn(cure, result.stderr)


def manual_block(start):
    manual = (ROOT / "docs/kubernetes.md").read_text()
    return yaml.safe_load(re.search(f"```ya?ml\n({start}.*?)```", manual, re.DOTALL)[1])


if __name__ == "__main__":
    unittest.main()
