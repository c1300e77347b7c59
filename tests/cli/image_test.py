"""The image that scripts/image makes, unpacked and run with nothing else around it."""

import json
import os
import pathlib
import re
import ssl
import subprocess
import tarfile
import unittest

import running
from proxy_process import PROGRAM, ProcessTest, get

SOURCES = pathlib.Path(__file__).parents[2]

# As a container runtime does it: $0 is the root, which becomes read-only. $1 is a volume.
MOUNT = """
mount --bind "$0" "$0" && mount --rbind /dev "$0/dev" && mount --rbind /proc "$0/proc" &&
mount --bind "$1" "$0/var/lib/seawall" && mount -o remount,bind,ro "$0" && shift && exec "$@"
"""


class Image(ProcessTest):
    @classmethod
    def setUpClass(cls):
        folder = running.make_folder(cls.addClassCleanup)
        archive, layout = folder / "image.tar", folder / "oci"
        subprocess.run([SOURCES / "scripts/image", "--program", PROGRAM, archive], check=True)
        layout.mkdir()
        subprocess.run(["tar", "-xf", archive, "-C", layout], check=True)

        def blob(entry):
            return layout / "blobs" / entry["digest"].replace(":", "/")

        entry = json.loads((layout / "index.json").read_text())["manifests"][0]
        manifest = json.loads(blob(entry).read_text())
        cls.config = json.loads(blob(manifest["config"]).read_text())["config"]
        cls.layer = blob(manifest["layers"][0])
        name = entry["annotations"]["org.opencontainers.image.ref.name"]
        subprocess.run(["umoci", "raw", "unpack", "--rootless", "--image", f"{layout}:{name}",
                        folder / "root"], check=True)
        cls.root = folder / "root"

    def run_inside(self, *arguments):
        user, group = self.config["User"].split(":")
        volume = self.folder / "volume"
        volume.mkdir(exist_ok=True)
        if os.geteuid() == 0:
            os.chown(volume, int(user), int(group))
            outer, inner = [], ["--setuid", user, "--setgid", group]
        else:
            outer, inner = ["--map-root-user"], ["--map-user", user, "--map-group", group]
        return self.start(
            "unshare", *outer, "--mount", "sh", "-c", MOUNT, self.root, volume,
            "env", "-i", *self.config["Env"], "unshare", *inner, "--root", self.root,
            "--wd", self.config["WorkingDir"], *self.config["Entrypoint"], *arguments)

    def test_a_sidecar_serves_by_name_drains_and_exits(self):
        control = ["--control", f"@seawall-test-{self.port}"]
        proxy = self.run_inside("proxy", "--listen", f"localhost:{self.port}", "--upstream",
                                f"localhost:{self.app.server_port}", "--admin", self.admin,
                                *control).await_line("admin on")
        self.assertEqual(get(self.port, "/hello"), (200, "/hello"))
        self.assertEqual(get(self.admin, "/metrics")[0], 200)
        if os.geteuid() == 0:
            self.assertEqual(os.stat(f"/proc/{proxy.pid}").st_uid, 65532)
        self.assertEqual(self.run_inside("drain", *control).status(), 0)
        proxy.terminate()
        self.assertEqual(proxy.status(), 0)
        self.assertEqual(list((self.folder / "volume").iterdir()), [])

    def test_its_user_can_read_everything_and_owns_only_its_state(self):
        with tarfile.open(self.layer) as layer:
            self.assertEqual([each.name for each in layer if each.uid != 0], ["./var/lib/seawall"])
            self.assertEqual([each.name for each in layer if not each.mode & 0o004], [])

    def test_it_has_the_public_authorities_where_openssl_looks(self):
        bundle = os.readlink(self.root / "usr/lib/ssl/cert.pem")
        context = ssl.create_default_context(cafile=f"{self.root}{bundle}")
        self.assertGreater(len(context.get_ca_certs()), 50)

    def test_the_containerfile_gives_the_same_settings(self):
        text = (SOURCES / "Containerfile").read_text()

        def values(instruction):
            return re.findall(rf"(?m)^{instruction} (.*)", text)

        self.assertEqual(self.config, {
            "User": values("USER")[0], "WorkingDir": values("WORKDIR")[0], "Env": values("ENV"),
            "Entrypoint": json.loads(values("ENTRYPOINT")[0]), "Cmd": json.loads(values("CMD")[0])})


if __name__ == "__main__":
    unittest.main()
