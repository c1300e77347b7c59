"""Every query of the Grafana dashboard, against a Prometheus that scrapes the real program."""

import json
import math
import pathlib
import re
import unittest
import urllib.error
import urllib.parse

from traffic import (
    NEVER, Proxy, Traffic, eventually, fetch, make_folder, reserve_port, start_server)

DASHBOARD = json.loads((pathlib.Path(__file__).parents[2] / "deploy/dashboard.json").read_text())
QUERIES = [(panel["title"], target)
           for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
VARIABLES = [each for each in DASHBOARD["templating"]["list"] if each["type"] == "query"]
ALL = {variable["name"]: variable["allValue"] for variable in VARIABLES}
UPSTREAMS = ["drained", "faulty", "forced", "hung", "only-429", "shop"]


class Dashboard(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        traffic = Traffic(cls.addClassCleanup)
        traffic.answers |= {"/broken": (503, 0), "/hung": (200, NEVER), "/only-429": (429, 0)}
        replicas = [traffic.add_replica(), traffic.add_replica()]
        upstreams = {name: {"endpoints": replicas, "deadline": "off"} for name in UPSTREAMS}
        upstreams["shop"]["concurrency"] = {"limit": 50}
        routes = [{"prefix": f"/{name}", "upstream": name} for name in UPSTREAMS]
        routes[UPSTREAMS.index("forced")]["fallback"] = {"body": "from yesterday"}
        routes.append({"prefix": "/broken", "upstream": "shop"})
        cls.proxy = Proxy(routes, upstreams, cls.addClassCleanup)
        cls.proxy.control("forced", "breaker", "force: open")
        cls.proxy.control("drained", f"drained/{replicas[0]}")
        cls.proxy.control("faulty", "fault", "error: permanent")
        traffic.load(cls.proxy, "/hung/{}", rate=1000, count=20)
        for name in {*UPSTREAMS, "broken", "no-route"} - {"hung"}:
            traffic.load(cls.proxy, f"/{name}/{{}}", rate=20)

        folder, cls.port = make_folder(cls.addClassCleanup), reserve_port(cls.addClassCleanup)
        (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [{
            "job_name": "proxies", "scrape_interval": "1s",
            "static_configs": [{"targets": [cls.proxy.admin]}]}]}))
        start_server(["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
                      f"--web.listen-address=127.0.0.1:{cls.port}"],
                     cls.port, folder, folder, cls.addClassCleanup)

    def ask(self, path, parameters):
        query = urllib.parse.urlencode(parameters)
        try:
            return fetch(f"http://127.0.0.1:{self.port}/api/v1/{path}?{query}")["data"]
        except urllib.error.HTTPError as error:
            self.assertNotEqual(error.code, 503, "Prometheus is still starting")
            raise ValueError(error.read()) from error

    @staticmethod
    def expand(query, values):
        values = {"__rate_interval": "4s", **values}
        return re.sub(r"\$(\w+)", lambda variable: values[variable[1]], query)

    def evaluate(self, target, values):
        return self.ask("query", {"query": self.expand(target["expr"], values)})["result"]

    def offered_for(self, variable):
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        return self.ask(f"label/{label}/values", {"match[]": self.expand(series, ALL)})

    def assert_has_data(self, title, target, values):
        result = self.evaluate(target, values)
        self.assertTrue(result, f"{title}: {target['expr']}")
        for series in result:
            self.assertTrue(math.isfinite(float(series["value"][1])), title)
            labels = set(re.findall(r"\{\{(\w+)\}\}", target["legendFormat"]))
            self.assertLessEqual(labels, set(series["metric"]), title)

    def test_the_variables_offer_the_job_the_instance_and_the_upstreams(self):
        eventually(lambda: self.assertEqual([self.offered_for(each) for each in VARIABLES],
                                            [["proxies"], [self.proxy.admin], UPSTREAMS]))

    def test_every_query_returns_numbers_with_the_labels_of_its_legend(self):
        self.assertGreater(len(QUERIES), 20)
        for values in ALL, {"job": "proxies", "instance": self.proxy.admin, "upstream": "shop"}:
            for title, target in QUERIES:
                eventually(lambda: self.assert_has_data(title, target, values))

    def test_the_top_row_shows_each_trouble_at_its_upstream_alone(self):
        def reading(title, upstream):
            result = self.evaluate(dict(QUERIES)[title], ALL | {"upstream": upstream})
            self.assertEqual(len(result), 1, title)
            return float(result[0]["value"][1])

        for title, upstream, expected in [
            ("Failing", "faulty", 1), ("Failing", "drained", 0),
            ("Refused", "forced", 1), ("Refused", "only-429", 1), ("Refused", "drained", 0),
            ("Given a fallback", "forced", 1), ("Given a fallback", "drained", 0),
            ("Hung upstreams", "hung", 1), ("Hung upstreams", ".*", 1),
            ("Breakers not closed", "forced", 1), ("Breakers not closed", "drained", 0),
            ("Replicas out", "drained", 1), ("Replicas out", "forced", 0),
            ("Controls in force", ".*", 3), ("Controls in force", "shop", 0),
        ]:
            eventually(lambda: self.assertAlmostEqual(
                reading(title, upstream), expected, delta=0.05, msg=f"{title} of {upstream}"))


if __name__ == "__main__":
    unittest.main()
