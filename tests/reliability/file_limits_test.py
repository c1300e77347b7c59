"""Each limit on a file is passed by far, and is refused by name."""

import json
import subprocess
import unittest

from confined import CAPS, KIB, MIB, PROGRAM, Confined


def listed(item, count):
    """`item` may have a # for its number."""
    return ",".join(item.replace("#", str(number)) for number in range(1, count + 1))


def configuration(upstream="", listener="", endpoints="9000", top=""):
    return (f"{top}\nlisteners: {{address: 1, routes: {{upstream: a}}, {listener}}}\n"
            f"upstreams: {{a: {{endpoints: [{endpoints}], {upstream}}}}}")


def scenario(**parts):
    usual = {"duration": "1s", "services": "{a: {}}", "load": "{to: a, rate: 1/s}",
             "hypothesis": "{success: 1%}"}
    return "".join(f"{key}: {value}\n" for key, value in (usual | parts).items())


def chain(length, calls):
    """Services that each make `calls` to the next, which stands in them as @."""
    return "{a: {calls: s1}, s%d: {}, %s}" % (length + 1, ",".join(
        "s%d: {calls: [%s]}" % (number, calls.replace("@", f"s{number + 1}"))
        for number in range(1, length + 1)))


class FileLimits(Confined):
    def expect_refusals(self, cases):
        for words, text in cases:
            with self.subTest(words, text=text[:60]):
                (self.folder / "file.yaml").write_text(text)
                ending = self.run_program("check", "file.yaml")
                self.assertIn(words, ending.stderr)
                self.assertEqual(ending.returncode, 2)

    def test_a_scenario_that_does_not_fit_in_memory(self):
        caches = listed("s#: {cache: {keys: 1000000}, calls: a}", 100)
        for text in [scenario(services="{a: {}, %s}" % caches),
                     scenario(services="{a: {work: 1m}}", load="{to: a, rate: 900000/s}")]:
            (self.folder / "file.yaml").write_text(text)
            ending = self.run_program("simulate", "file.yaml")
            self.assertIn("the scenario needs more memory than there is", ending.stderr)
            self.assertEqual(ending.returncode, 2)

    def test_a_file_without_end(self):
        ending = self.run_program("check", "/dev/zero")
        self.assertEqual((ending.returncode, ending.stderr),
                         (2, "/dev/zero:1:1: the file is larger than 1 MiB\n"))

    def test_the_limits_of_any_file(self):
        doubling = "".join(f"x-{n + 1}: &{n + 1} [*{n}, *{n}]\n" for n in range(99))
        self.expect_refusals([
            *(("32 levels", level * (MIB // len(level))) for level in ["[", "{", "{a: ", "- "]),
            ("more than 16 MiB", "x-0: &0 a\n" + doubling),
            ("stopped after 20 mistakes", configuration(listed("key#: 1", 50_000))),
            ("at most ten years", configuration("deadline: " + "9d" * 400_000)),
        ])

    def test_variables_that_expand_too_far(self):
        (self.folder / "file.yaml").write_text(configuration(top="zone: " + "${A}" * 200_000))
        ending = subprocess.run([*CAPS, "env", "A=" + "a" * 100 * KIB, PROGRAM, "check",
                                 self.folder / "file.yaml"], capture_output=True, check=False)
        self.assertIn(b"past 16 MiB", ending.stderr)

    def test_the_limits_of_a_configuration(self):
        self.expect_refusals([
            ("the 256 allowed", "upstreams: {a: {endpoints: 65000}}\nlisteners: [%s]" % listed(
                "{address: #, routes: {upstream: a}}", 20_000)),
            ("at most 1000", configuration(endpoints=listed("'https://h#'", 50_000))),
            ("at most 1000", configuration(endpoints=listed("9", 300_000))),
            ("at most 16 rules", configuration(
                "rate_limit: [%s]" % listed("*r", 200_000), top="x-r: &r {rate: 1/s}")),
            ("at most 16 KiB", configuration("set_headers: {A: %s}" % ("a" * 1000 * KIB))),
            ("the 1 MiB allowed", configuration(listener="tls: {certificate: /dev/zero, key: k}")),
        ])

    def test_too_many_certificates_are_refused_before_any_is_read(self):
        self.expect_refusals([("has 100000 entries, more than the 1000 allowed", configuration(
            listener="tls: {<<: *c, more_certificates: [%s]}" % listed("*c", 100_000),
            top="x-c: &c {certificate: absent, key: absent}"))])

    def test_upstreams_do_not_each_load_the_systems_authorities(self):
        (self.folder / "file.yaml").write_text(json.dumps({
            "listeners": {"address": 1, "routes": {"upstream": "0"}},
            "upstreams": {number: {"endpoints": "https://host"} for number in range(300)}}))
        self.assertIn("300 upstreams", self.run_program("check", "file.yaml").stdout)

    def test_the_limits_of_a_scenario(self):
        (self.folder / "guard.yaml").write_text(configuration())
        kill, reset = "{kind: kill, service: a, at: .5s}", "kind: reset, service: a, at: .5s"
        guards = listed("{file: guard.yaml, callers: l#}", 64)
        self.expect_refusals([
            ("of 200 entries", scenario(services="{a: {}, %s}" % listed("s#: {}", 50_000))),
            ("to 200", scenario(services="{a: {replicas: 1000000000}}")),
            ("and 200", scenario(services="{a: {replicas: {%s}}}" % listed("z#: 200", 50_000))),
            ("of 100 entries", scenario(services=chain(1, listed("@", 50_000)))),
            ("of 200 entries", scenario(services=chain(1, "parallel: [%s]" % listed("@", 50_000)))),
            ("over 32 services", scenario(services=chain(190, "@"))),
            ("over 10000 calls", scenario(services=chain(30, listed("@", 100)))),
            ("1000000 attempts", scenario(services=chain(30, "{to: @, attempts: 10}"))),
            ("of 64 entries", scenario(load="[%s]" % listed("{to: a, rate: 1/s}", 30_000))),
            ("at most 1000000/s", scenario(load="{to: a, rate: 1e300/s}")),
            ("of 100 entries", scenario(faults="[%s]" % listed(kill, 20_000))),
            ("of 20 entries", scenario(faults="{%s, share: [%s]}" % (reset, listed("#e-4%", 999)))),
            ("of 100 entries", scenario(hypothesis="[%s]" % listed("{success: 1%}", 50_000))),
            ("of 8 entries", scenario(variants="{%s}" % listed("v#: {}", 50_000))),
            ("of 32 entries", scenario(load="[%s]" % listed("{name: l#, to: a, rate: 1/s}", 64),
                                       variants="{v: {seawall: [%s]}}" % guards)),
        ])


if __name__ == "__main__":
    unittest.main()
