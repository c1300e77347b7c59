"""mistakes.py COMPILER INCLUDE_FOLDER: each common mistake gives one error that names the cure."""
import subprocess
import sys
import unittest
from pathlib import Path

COMPILER, INCLUDE = sys.argv[1:3]
PROGRAM = """#include <seawall/guard.hpp>
using namespace std::chrono_literals;
void f(const seawall::Guard& guard) { %s; }
"""


def complaints(source, standard="c++20"):
    command = [COMPILER, f"-std={standard}", "-fsyntax-only", f"-I{INCLUDE}", "-xc++", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True).stderr


class Mistakes(unittest.TestCase):
    def expect_one_error(self, output, cure):
        errors = [line for line in output.splitlines() if "error:" in line]
        self.assertEqual(len(errors), 1, output)
        self.assertIn(cure, errors[0])
        self.assertLess(len(output.splitlines()), 20, output)

    def test_a_value_of_the_wrong_kind_says_how_to_write_it(self):
        for code, cure in [
            ("seawall::Guard g{{.deadline = 300}}", "300ms"),
            ("(void)guard.operation({.attempt_timeout = 0.5})", "300ms"),
            ("seawall::Guard g{{.breaker = {.failure_rate = 50}}}", "50_pct"),
            ("(void)guard.acquire({.deadline = seawall::Clock{}.now()})", "Context"),
            ("seawall::Context c{.deadline = 300ms}", "now() + 300ms"),
            ("(void)guard.with_classifiers([](auto) { return seawall::Verdict{}; })", "auto"),
        ]:
            with self.subTest(code):
                self.expect_one_error(complaints(PROGRAM % code), cure)

    def test_fractions_and_percentages_compile_as_they_are_written(self):
        code = """seawall::Guard g{{.deadline = 1.5s, .retry = {.budget = 50_pct},
            .hedge = {.after = 0.5s}, .breaker = {.failure_rate = 0.5},
            .concurrency = {.max_wait = 0.25s}, .rate_limit = {{.rate = {5, 0.5s}}}}}"""
        self.assertEqual(complaints(PROGRAM % code), "")

    def test_every_header_tells_a_cpp17_compiler_what_it_needs(self):
        headers = [*Path(INCLUDE).glob("seawall/*.hpp"), *Path(INCLUDE).glob("seawall/store/*")]
        self.assertTrue(headers)
        for header in headers:
            # Another library's headers may be missing, and take seconds to read.
            if not any(f"<{other}/" in header.read_text() for other in ("boost", "curl", "grpcpp")):
                with self.subTest(header.name):
                    output = complaints(f'#include "{header}"', "c++17")
                    self.expect_one_error(output, "-std=c++20")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
