"""programs_file_test.py SEAWALL: what the commands do with a file that only a program runs."""
import json
import pathlib
import subprocess
import sys
import tempfile
import unittest

FILE = """
listeners: off
upstreams:
  other: {endpoints: 9002}
  stock: {endpoints: 9001, rate_limit: {rate: 10/s}}
"""
SCENARIO = """
duration: 10s
services: {stock: {work: 1ms}}
load: {to: stock, rate: 100/s}
hypothesis: {success: 1%%}
variants: {guarded: {seawall: %s}}
"""


class ProgramsFile(unittest.TestCase):
    def seawall(self, *arguments, guard="own.yaml"):
        with tempfile.TemporaryDirectory() as folder:
            pathlib.Path(folder, "own.yaml").write_text(FILE)
            pathlib.Path(folder, "scenario.yaml").write_text(SCENARIO % guard)
            return subprocess.run([sys.argv[1], *arguments], cwd=folder, text=True,
                                  capture_output=True, timeout=60)

    def test_it_passes_the_check(self):
        done = self.seawall("check", "own.yaml")
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_a_simulation_guards_a_service_with_the_upstream_of_its_name(self):
        done = self.seawall("simulate", "scenario.yaml", "--json")
        self.assertEqual(done.returncode, 0, done.stderr)
        requests = json.loads(done.stdout)["variants"][0]["requests"]
        self.assertAlmostEqual(requests["succeeded"], 110, delta=20)
        self.assertGreater(requests["refused"], 700)

    def test_the_proxy_refuses_it(self):
        done = self.seawall("proxy", "--config", "own.yaml")
        self.assertEqual(done.returncode, 2)
        self.assertIn('own.yaml: "listeners" is off', done.stderr)

    def test_it_cannot_be_embedded_where_every_service_is_fake(self):
        done = self.seawall("drill", "scenario.yaml", guard="{file: own.yaml, embedded: true}")
        self.assertEqual(done.returncode, 2)
        self.assertIn('needs a service with a "command"', done.stderr)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
