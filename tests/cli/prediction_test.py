"""A scenario that is written from one overload of a real server predicts another.

Usage: SEAWALL_PROGRAM=build/seawall PYTHONPATH=tests/proxy /usr/bin/python3 \\
    tests/cli/prediction_test.py

SHAPE in the environment names another of SHAPES, SEED draws other arrivals, and CALM is the seconds
of usual load before each surge.
"""

import asyncio
import dataclasses
import json
import os
import re
import statistics
import subprocess
import sys
import unittest

import running
from isolation.callers import Load, offer
from isolation_test import HERE, gunicorn, port_of

SEED = os.environ.get("SEED", "1")
CALM = int(os.environ.get("CALM", 7))
# In seconds.
FIRST_SURGE, SECOND_SURGE = 8, 12
MOST_ERROR = 0.10


@dataclasses.dataclass(frozen=True)
class Shape:
    """A surge gives the factor by which each operation that it names is multiplied."""
    flags: tuple
    loads: dict
    first_surge: dict
    second_surge: dict
    replicas: int = 1


def shop(items, search, reports):
    """Each argument is a rate and the seconds of work."""
    return {"items": Load("/items/{}", *items), "search": Load("/search?q={}", *search),
            "reports": Load("/reports/{}", *reports)}


def everything(factor):
    return dict.fromkeys(("items", "search", "reports"), factor)


SHOP = shop((40, 0.04), (15, 0.12), (5, 0.3))
SHAPES = {
    "reports": Shape(("--threads", 12), SHOP, {"search": 10}, {"reports": 12}),
    "search": Shape(("--threads", 12), SHOP, {"reports": 12}, {"search": 9}),
    "all": Shape(("--threads", 12), SHOP, {"search": 10}, everything(4)),
    "sync": Shape(("--workers", 12), SHOP, everything(4), {"reports": 10}),
    "four": Shape(("--workers", 4), shop((30, 0.025), (10, 0.06), (4, 0.15)),
                  {"reports": 10}, {"items": 8}),
    "two": Shape(("--workers", 2), shop((20, 0.015), (6, 0.06), (2, 0.15)),
                 {"search": 10}, {"items": 10}),
    "replicas": Shape(("--threads", 8), SHOP, everything(5), {"reports": 16}, 2),
}
SHAPE = SHAPES[os.environ.get("SHAPE", "reports")]


async def play(port, surge, seconds, seed):
    """Offers a calm and then a surge. Returns the share of each operation that succeeds in that."""
    async def of(name, load):
        surging = dataclasses.replace(load, rate=load.rate * surge.get(name, 1))
        _, results = await asyncio.gather(offer(port, load, 0, CALM, f"{seed} calm"),
                                          offer(port, surging, CALM, CALM + seconds, seed))
        return name, statistics.mean(succeeded for _, succeeded in results)

    return dict(await asyncio.gather(*(of(*each) for each in SHAPE.loads.items())))


def seawall(*arguments):
    done = subprocess.run([os.environ["SEAWALL_PROGRAM"], *map(str, arguments)],
                          capture_output=True, text=True)
    assert done.stdout, done.stderr
    return done.stdout


def predict(scenario, file):
    """Puts the second surge in the place of the scenario's own. Returns the mean of five seeds."""
    seen = dict(re.findall(r"operation: (\w+), rate: ([\d.]+)/s", scenario))
    faults = [{"kind": "surge", "load": name, "at": f"{CALM}s",
               "factor": round(factor * SHAPE.loads[name].rate / float(seen[name]), 3)}
              for name, factor in SHAPE.second_surge.items()]
    file.write_text(scenario[:scenario.index("duration:")] + f"duration: {CALM + SECOND_SURGE}s\n"
                    f"faults: {json.dumps(faults)}\nhypothesis: {{success: 0%}}\n")
    runs = [json.loads(seawall("simulate", file, "--json", "--seed", seed))["variants"][0]["load"]
            for seed in range(5)]
    return {name: statistics.mean(run[name]["success"] for run in runs) for name in SHAPE.loads}


class Prediction(unittest.TestCase):
    def start_server(self):
        port = running.reserve_port(self.addCleanup)
        running.start_server(gunicorn(*SHAPE.flags)(port), port,
                             running.make_folder(self.addCleanup), HERE, self.addCleanup)
        return port

    def test_each_operations_success_is_within_ten_points(self):
        folder = running.make_folder(self.addCleanup)
        admin, log, config = folder / "admin.sock", folder / "access.log", folder / "seawall.yaml"
        config.write_text(json.dumps({
            "admin": f"unix:{admin}", "access_log": str(log),
            "listeners": {"address": 0, "routes": {"upstream": "shop"}},
            "upstreams": {"shop": {
                "endpoints": [self.start_server() for _ in range(SHAPE.replicas)]}}}))
        _, address = running.start_proxy_with(["--config", config], self.addCleanup)

        asyncio.run(play(port_of(address), SHAPE.first_surge, FIRST_SURGE, f"{SEED} first"))
        scenarios = {"admin": seawall("scenario", "--admin", f"unix:{admin}"),
                     "log": seawall("scenario", "--access-log", log, "--config", config)}
        real = asyncio.run(play(port_of(address), SHAPE.second_surge, SECOND_SURGE, SEED))

        self.assertLess(min(real.values()), 0.8, "the second surge was no overload")
        for source, scenario in scenarios.items():
            predicted = predict(scenario, folder / f"{source}.yaml")
            print(f"{source}, {re.search('workers: .*', scenario)[0]}, predicted and real:",
                  *(f"{name} {predicted[name]:.1%} {real[name]:.1%};" for name in real),
                  file=sys.stderr)
            for name in real:
                with self.subTest(source=source, operation=name):
                    self.assertAlmostEqual(predicted[name], real[name], delta=MOST_ERROR,
                                           msg="\n" + scenario)


if __name__ == "__main__":
    unittest.main()
