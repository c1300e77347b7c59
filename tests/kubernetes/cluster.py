"""A real control plane with no kubelet: the tests run the pods' programs themselves."""

import http.client
import itertools
import json
import os
import pathlib
import signal
import ssl
import subprocess
import unittest

import running
from processes import PATIENCE, Process, eventually

# The ports here are fixed, and the credentials go where a real pod has its own.
assert os.environ.get("SEAWALL_ISOLATED"), "run this through tests/kubernetes/isolate"

CREDENTIALS = pathlib.Path("/var/run/secrets/kubernetes.io/serviceaccount")
PORT = 6443
POD_ENVIRONMENT = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(PORT)}
ADMIN_TOKEN = "the-tests-own-token"
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1", "kind": "Policy",
    "omitStages": ["ResponseStarted", "ResponseComplete"],
    "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}]}
VERSIONS = {"Role": "rbac.authorization.k8s.io/v1", "RoleBinding": "rbac.authorization.k8s.io/v1",
            "EndpointSlice": "discovery.k8s.io/v1", "Deployment": "apps/v1"}


class Cluster:
    def __init__(self, add_cleanup):
        self._add_cleanup = add_cleanup
        self.folder = running.make_folder(add_cleanup)
        self.ca, self._key = running.make_identity(self.folder)
        self.kubeconfig = self._write("kubeconfig", {
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {
                "server": f"https://127.0.0.1:{PORT}", "certificate-authority": str(self.ca)}}],
            "users": [{"name": "test", "user": {"token": ADMIN_TOKEN}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]})
        self._write("audit-policy.json", AUDIT_POLICY)
        (self.folder / "tokens.csv").write_text(f"{ADMIN_TOKEN},admin,1,system:masters\n")
        subprocess.run(["openssl", "genrsa", "-out", self.folder / "accounts.key", "2048"],
                       check=True, capture_output=True)
        self._tls = ssl.create_default_context(cafile=self.ca)
        self._run("etcd --data-dir=etcd --listen-client-urls=http://127.0.0.1:2379"
                  " --advertise-client-urls=http://127.0.0.1:2379")
        self.start_api_server()

    def _write(self, name, document):
        path = self.folder / name
        path.write_text(json.dumps(document))
        path.chmod(0o600)
        return path

    def _run(self, command):
        return Process(command.split(), self._add_cleanup, cwd=self.folder)

    def start_api_server(self):
        self._api_server = self._run(
            f"kube-apiserver --etcd-servers=http://127.0.0.1:2379 --secure-port={PORT}"
            " --bind-address=127.0.0.1 --advertise-address=127.0.0.1"
            f" --tls-cert-file={self.ca.name} --tls-private-key-file={self._key.name}"
            " --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/16"
            " --token-auth-file=tokens.csv --authorization-mode=RBAC"
            " --service-account-key-file=accounts.key --service-account-issuer=https://127.0.0.1"
            " --service-account-signing-key-file=accounts.key"
            " --audit-policy-file=audit-policy.json --audit-log-path=audit.log"
            " --shutdown-watch-termination-grace-period=1s --shutdown-send-retry-after")
        eventually(lambda: self._ask("GET", "/readyz")[0] == 200, self._api_server.log)

    def stop_api_server(self, how=signal.SIGKILL):
        self._api_server.signal(how)
        self._api_server.wait()

    def start_slice_controller(self, add_cleanup):
        Process(["kube-controller-manager", f"--kubeconfig={self.kubeconfig}", "--secure-port=0",
                 "--controllers=endpointslice-controller", "--leader-elect=false"], add_cleanup)

    def _ask(self, method, path, body=None):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        connection = http.client.HTTPSConnection(
            "127.0.0.1", PORT, context=self._tls, timeout=PATIENCE)
        try:
            connection.request(method, path, body and json.dumps(body),
                               {"Authorization": f"Bearer {ADMIN_TOKEN}", "Content-Type": kind})
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def call(self, method, kind, namespace=None, rest="", body=None):
        """`rest` follows the path of the kind's collection."""
        root = f"/apis/{VERSIONS[kind]}" if kind in VERSIONS else "/api/v1"
        scope = f"/namespaces/{namespace}" if namespace else ""
        status, answer = self._ask(method, f"{root}{scope}/{kind.lower()}s{rest}", body)
        assert status < 300, answer
        return json.loads(answer)

    def create(self, kind, name, namespace=None, labels=None, **fields):
        body = {"metadata": {"name": name, "labels": labels}, **fields}
        return self.call("POST", kind, namespace, "?fieldValidation=Strict", body)

    def requests_of(self, namespace):
        """The verb of each request that the namespace's service accounts have made."""
        events = map(json.loads, (self.folder / "audit.log").read_text().splitlines())
        return [each["verb"] for each in events if f":{namespace}:" in each["user"]["username"]]


class ClusterTest(unittest.TestCase):
    """The tests of a class share a cluster, and each has a namespace."""

    _numbers = itertools.count()

    @classmethod
    def setUpClass(cls):
        cls.cluster = Cluster(cls.addClassCleanup)

    def setUp(self):
        self.namespace = self.make_namespace()

    def make_namespace(self):
        name = f"test-{next(self._numbers)}"
        self.cluster.create("Namespace", name)
        self.cluster.create("ServiceAccount", "default", name)
        return name

    def call(self, method, kind, rest="", body=None):
        return self.cluster.call(method, kind, self.namespace, rest, body)

    def create(self, kind, name, **fields):
        return self.cluster.create(kind, name, self.namespace, **fields)

    def mount_credentials(self, account="default", token=None):
        """As the kubelet does, it replaces each file in one step."""
        token = token or self.call(
            "POST", "ServiceAccount", f"/{account}/token", {"spec": {}})["status"]["token"]
        CREDENTIALS.mkdir(parents=True, exist_ok=True)
        files = {"ca.crt": self.cluster.ca.read_text(), "namespace": self.namespace, "token": token}
        for name, text in files.items():
            (CREDENTIALS / "new").write_text(text)
            (CREDENTIALS / "new").rename(CREDENTIALS / name)

    def add_slice(self, name, endpoints, ports=None, family="IPv4", namespace=None):
        """For the Service "orders"."""
        self.cluster.create(
            "EndpointSlice", name, namespace or self.namespace,
            labels={"kubernetes.io/service-name": "orders"}, addressType=family,
            ports=ports or [{"name": "http", "port": 9000}], endpoints=endpoints)

    def change_slice(self, name, endpoints):
        self.call("PATCH", "EndpointSlice", f"/{name}", {"endpoints": endpoints})


def endpoint(ip, **fields):
    return {"addresses": [ip], **fields}
