"""Every query of the Grafana dashboard, against a Prometheus that scrapes the real program."""

import json
import math
import pathlib
import re
import unittest
import urllib.error
import urllib.parse

from traffic import Proxy, Traffic, eventually, fetch, make_folder, reserve_port, start_server

DASHBOARD = json.loads((pathlib.Path(__file__).parents[2] / "deploy/dashboard.json").read_text())
QUERIES = [(panel["title"], target)
           for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
VARIABLES = [each for each in DASHBOARD["templating"]["list"] if each["type"] == "query"]


class Dashboard(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        traffic = Traffic(cls.addClassCleanup)
        traffic.answers["/broken"] = (503, 0)
        cls.proxy = Proxy(
            [{"prefix": prefix, "upstream": "shop"} for prefix in ["/items", "/broken"]],
            {"shop": {"endpoints": [traffic.add_replica()], "concurrency": {"limit": 50}}},
            cls.addClassCleanup)
        for path in "/items/{}", "/broken/{}", "/no-route":
            traffic.load(cls.proxy, path, rate=30)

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
        values = {"__rate_interval": "1m", **values}
        return re.sub(r"\$(\w+)", lambda variable: values[variable[1]], query)

    def offered_values(self):
        """What Grafana would offer for each variable, given those before it."""
        values = {}
        for variable in VARIABLES:
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            offered = self.ask(f"label/{label}/values", {"match[]": self.expand(series, values)})
            self.assertEqual(len(offered), 1, variable["query"])
            values[variable["name"]] = offered[0]
        return values

    def assert_has_data(self, title, target, values):
        result = self.ask("query", {"query": self.expand(target["expr"], values)})["result"]
        self.assertTrue(result, f"{title}: {target['expr']}")
        for series in result:
            self.assertTrue(math.isfinite(float(series["value"][1])), title)
            labels = set(re.findall(r"\{\{(\w+)\}\}", target["legendFormat"]))
            self.assertLessEqual(labels, set(series["metric"]), title)

    def test_every_query_returns_numbers_with_the_labels_of_its_legend(self):
        chosen = eventually(self.offered_values)
        self.assertEqual(list(chosen.values()), ["proxies", self.proxy.admin, "shop"])
        self.assertGreater(len(QUERIES), 20)
        for values in chosen, {variable["name"]: variable["allValue"] for variable in VARIABLES}:
            for title, target in QUERIES:
                eventually(lambda: self.assert_has_data(title, target, values))


if __name__ == "__main__":
    unittest.main()
