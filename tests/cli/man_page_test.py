"""The man page that the build writes beside the program."""

import os
import re
import subprocess
import unittest

PROGRAM = os.environ["SEAWALL_PROGRAM"]


def helps(words=()):
    """The help of every command, at any depth."""
    text = subprocess.check_output([PROGRAM, *words, "--help"], text=True)
    yield words, text
    listed = text.partition("Subcommands:\n")[2].partition("\n\n")[0]
    for name in re.findall(r"(?m)^  (\S+)", listed):
        yield from helps((*words, name))


class ManPage(unittest.TestCase):
    def test_man_accepts_it_and_it_has_every_flag_and_example(self):
        man = subprocess.run(["man", "--warnings=w", "--local-file", PROGRAM + ".1"], text=True,
                             capture_output=True, env=os.environ | {"MANWIDTH": "80"})
        self.assertEqual((man.returncode, man.stderr), (0, ""))
        self.assertNotIn("\N{HYPHEN}\n", man.stdout)
        start, *rest = re.split(r"(?m)^   seawall ([a-z -]+)$", man.stdout)
        sections = {(): start} | {tuple(name.split()): text
                                  for name, text in zip(rest[::2], rest[1::2])}
        self.assertIn(("lease", "run"), sections)
        for words, text in helps():
            for flag in re.findall(r"(?m)^  (--[\w-]+)", text):
                self.assertRegex(sections[words], rf"(?m)^ +{flag}\b")
            for example in re.findall(r"(?m)^  seawall .*", text):
                self.assertIn(example, man.stdout)


if __name__ == "__main__":
    unittest.main()
