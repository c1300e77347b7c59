"""The live page in Chromium, against the real program.

With SCREENSHOTS set to a folder, it leaves pictures there to look at.
"""

import json
import os
import pathlib
import re
import subprocess
import unittest

from chromium import LAPTOP, PHONE, Chromium
from traffic import NEVER, TOKEN, Proxy, Traffic, eventually, fetch, make_folder

MARKUP = "<img src=x onerror=alert(1)> & 50%/#"
browser = None


def setUpModule():
    global browser
    browser = Chromium(make_folder(unittest.addModuleCleanup), unittest.addModuleCleanup)


class PageTest(unittest.TestCase):
    def tearDown(self):
        errors, browser.errors = browser.errors, []
        self.assertEqual(errors, [])

    def shows(self, selector, pattern):
        eventually(lambda: self.assertRegex(browser.text(selector), pattern))

    def holds(self, expression):
        eventually(lambda: self.assertTrue(browser.evaluate(expression), expression))

    def focus(self, selector):
        eventually(lambda: self.assertTrue(browser.select(selector, "e.focus() ?? true")))

    def await_refreshes(self, count):
        """Returns the bytes that were transferred for them."""
        browser.evaluate("performance.clearResourceTimings()")
        entries = "performance.getEntriesByType('resource')"
        self.holds(f"{entries}.filter((e) => e.name.endsWith('/data')).length >= {count}")
        return browser.evaluate(
            f"{entries}.reduce((sum, e) => sum + e.transferSize, 0) * {count}"
            f"/ {entries}.filter((e) => e.name.endsWith('/data')).length")

    def photograph(self, name):
        if folder := os.environ.get("SCREENSHOTS"):
            for size, scheme in [(PHONE, "dark"), (PHONE, "light"), (LAPTOP, "dark"),
                                 (LAPTOP, "light")]:
                browser.resize(size)
                browser.prefer(scheme)
                self.await_refreshes(2)
                browser.screenshot(pathlib.Path(folder, f"{name}-{size[0]}-{scheme}.png"))


class ThirtyUpstreams(PageTest):
    """All are healthy at first. Then the last ones get the troubles that they are named for."""

    TROUBLED = ["limited", "hung", "hung-fixed-limit", "slow", "slow-fixed-limit", "lost-replica",
                "lost-most", "fallback", "errors", "errors-for-one", "impatient", "deserted",
                "timeouts", "only-429", "overloaded", MARKUP, "dead"]

    @classmethod
    def setUpClass(cls):
        cls.traffic = traffic = Traffic(cls.addClassCleanup)
        live, cls.doomed, also_doomed = (traffic.add_replica() for _ in range(3))
        quiet = [f"quiet-{number}" for number in range(30 - len(cls.TROUBLED))]
        upstreams = {name: {"endpoints": [live]} for name in quiet + cls.TROUBLED}
        for name, options in {
            "hung": {"deadline": "off"},
            "hung-fixed-limit": {"deadline": "off", "concurrency": {"limit": 1000}},
            "slow-fixed-limit": {"concurrency": {"limit": 1000}},
            "lost-replica": {"endpoints": [live, cls.doomed]},
            "lost-most": {"endpoints": [live, cls.doomed, also_doomed]},
            "fallback": {"endpoints": [cls.doomed]},
            "overloaded": {"endpoints": [traffic.add_replica(workers=2)]},
            "dead": {"endpoints": [cls.doomed]},
            "timeouts": {"deadline": "1s", "breaker": "off", "concurrency": "off"},
            "deserted": {"breaker": "off", "concurrency": "off"},
        }.items():
            upstreams[name] |= options
        prefixes = {name: "/markup" if name == MARKUP else f"/{name}" for name in upstreams}
        routes = [{"prefix": prefix, "upstream": name} for name, prefix in prefixes.items()]
        routes[list(prefixes).index("fallback")]["fallback"] = {"body": "from yesterday"}
        routes[list(prefixes).index(MARKUP)]["name"] = MARKUP
        routes += [{"prefix": f"/limited/r{number}", "upstream": "limited",
                    "rate_limit": {"rate": "1/min"}} for number in range(20)]
        cls.proxy = proxy = Proxy(routes, upstreams, cls.addClassCleanup)

        for name in [quiet[0], *cls.TROUBLED]:
            if name != "deserted":
                traffic.load(proxy, prefixes[name] + "/items/{}", rate=8)
        traffic.load(proxy, "/deserted/items/{}", rate=8, patience=2)
        traffic.answers["/overloaded/reports"] = (200, 0.2)
        traffic.load(proxy, "/overloaded/reports/{}", rate=2)
        traffic.load(proxy, "/errors/reports/{}", rate=4)
        traffic.load(proxy, "/errors-for-one/items/{}", rate=4, key="poisoned")
        browser.open(proxy.url)

        def has_learned_latencies():
            learned = [each["name"] for each in fetch(proxy.url + "status")["upstreams"]
                       if sum(operation["successes"] for operation in each["operations"]) >= 40]
            assert set(cls.TROUBLED) <= set(learned), learned
            assert len(browser.select(".upstream:not(.critical)", "1")) == 30, browser.text("main")
        eventually(has_learned_latencies)

        traffic.kill_replica(cls.doomed)
        traffic.kill_replica(also_doomed)
        traffic.answers |= {
            "/hung": (200, NEVER), "/slow": (200, 4), "/errors/reports": (500, 0),
            "poisoned": (500, 0), "/impatient/exports": (200, NEVER), "/deserted": (200, NEVER),
            "/timeouts": (200, NEVER), "/only-429": (429, 0), "/markup": (500, 0)}
        for name in "hung", "hung-fixed-limit":
            traffic.load(proxy, prefixes[name] + "/items/{}", rate=1000, count=500)
        traffic.load(proxy, "/impatient/exports/{}", rate=4, key="hasty", patience=0.2)
        traffic.load(proxy, "/overloaded/reports/{}", rate=20, patience=3)
        for number in range(20):
            traffic.load(proxy, f"/limited/r{number}", rate=2, key="greedy")
        proxy.control("errors", "fault", "{delay: 1ms, expires_after: 1h}")

    def setUp(self):
        browser.open(self.proxy.url)
        self.shows("#more", "Show")

    def finds(self, upstream, cause, pattern):
        """Waits for the finding to be on the page. Returns all of that upstream's, by cause."""
        def check():
            browser.select("#more", "e.innerText.includes('more') && e.click()")
            found = {cause: " ".join(text.split()) for name, cause, text in browser.select(
                ".group .finding", "[e.closest('.group').firstChild.innerText, e.dataset.cause, "
                "e.innerText]") if name == upstream}
            self.assertRegex(found.get(cause, ""), pattern, found)
            return found
        return eventually(check)

    def open_card(self, upstream):
        name = json.dumps(upstream)
        browser.evaluate(f"location.hash = 'upstream-' + encodeURIComponent({name})")

    def test_a_hung_service_is_critical_with_its_stuck_requests_and_operation(self):
        self.finds("hung", "stalled", r"^critical Hung: \d+ requests stuck operation "
                   r"GET /hung/items/\{\} None has ended for \d+ s.* usually takes")
        self.finds("hung-fixed-limit", "stalled", r"^critical Hung: \d{3,} requests stuck")

    def test_a_service_that_went_from_10_ms_to_4_s_is_critical(self):
        figures = r"^critical Slow: answers take [34](\.\d)? s, up from \d+ ms "
        self.finds("slow", "slow", figures + r"operation GET /slow/items/\{\}")
        self.finds("slow-fixed-limit", "slow", figures + "route /slow-fixed-limit")

    def test_an_overload_names_the_operation_that_is_held_back(self):
        self.finds("overloaded", "shed",
                   r"^critical Overloaded .* GET /overloaded/reports/\{\} .* is held to")
        self.open_card("overloaded")
        self.shows(".operations", "reports.* limited to")

    def test_a_lost_replica_is_named_though_no_request_fails(self):
        self.finds("lost-replica", "replica_unhealthy",
                   rf"^warning Has lost 1 of its 2 replicas .*{self.doomed} \(ejected\)")

    def test_a_dead_replica_that_cannot_be_ejected_is_not_shown_healthy(self):
        self.finds("lost-most", "replica_unhealthy", "Has lost 2 of its 3 replicas")

    def test_a_dead_single_replica_is_red(self):
        self.finds("dead", "unreachable", f"^critical Down: .* route /dead .*{self.doomed}")
        self.open_card("dead")
        self.shows(".replicas .critical", f"^{self.doomed} unreachable")
        self.shows("[open] summary", "0/1 replicas up")

    def test_twenty_rate_limited_routes_are_one_finding_below_a_dead_upstream(self):
        found = self.finds("limited", "rate_limited",
                           r"^warning Callers are over .* caller [0-9a-f]{8} .* over 20 routes")
        self.assertEqual(list(found), ["rate_limited"])
        self.finds("dead", "unreachable", "^critical")
        for selector in ".group h2", ".name":
            names = browser.select(selector, "e.innerText")
            self.assertLess(names.index("dead"), names.index("limited"))

    def test_requests_that_get_a_fallback_are_not_called_refused(self):
        self.finds("fallback", "breaker_open", "^warning .* All of them got a fallback")
        self.finds("fallback", "unreachable", "^warning Down.* Callers get a fallback")
        self.open_card("fallback")
        self.shows("[open] .answered", "^100% by fallback$")
        self.shows("#totals", r"\d% by fallback")

    def test_real_500s_are_not_blamed_on_an_injected_delay(self):
        found = self.finds("errors", "server_error",
                           r"^critical Answers with status 500 affects \d+% of its requests, "
                           r"[\d.]+/s operation GET /errors/reports/\{\} route /errors")
        self.assertNotRegex(found["server_error"], "inject|caller")
        self.assertRegex(found["fault_injected"], "^warning .* 1 ms in 100% of attempts An ope")

    def test_failures_of_one_caller_name_it(self):
        self.finds("errors-for-one", "server_error", "caller [0-9a-f]{8}")

    def test_callers_who_hang_up_early_are_not_the_upstreams_fault(self):
        found = self.finds("impatient", "hung_up", r"^warning Callers hang up .* "
                           r"GET /impatient/exports/\{\} .* caller [0-9a-f]{8} .* leave after")
        self.assertFalse({"abandoned", "timeout", "server_error"} & set(found))

    def test_callers_who_give_up_on_a_hung_service_are(self):
        self.finds("deserted", "abandoned", "^critical No answer comes before callers give up")

    def test_timeouts_have_their_own_words_and_route(self):
        self.finds("timeouts", "timeout", "^critical Requests time out .* route /timeouts")

    def test_a_service_that_answers_only_429_is_critical(self):
        self.finds("only-429", "too_many_requests", "^critical .* 429 .* 100% of its requests")
        self.open_card("only-429")
        self.shows("[open] summary", " 0% served")
        self.shows(".replicas .critical", "failing")

    def test_names_are_text(self):
        self.finds(MARKUP, "server_error", "route " + re.escape(MARKUP))
        self.open_card(MARKUP)
        self.shows(".operations", "GET /markup/items")
        self.assertEqual(browser.evaluate("document.images.length"), 0)

    def test_the_worst_is_on_the_first_screen_and_curl_gets_it_too(self):
        self.shows("#attention.critical #headline", r"^\d+ of 30 upstreams .*need attention")
        eventually(lambda: self.assertCountEqual(
            browser.select(".group h2", "e.innerText")[:4],
            ["dead", "deserted", "hung", "hung-fixed-limit"]))
        self.shows("#more", r"^Show \d+ more, \d+ of them critical$")
        self.assertLess(browser.select(".finding", "e.getBoundingClientRect().bottom")[0], 300)
        worst = {}
        for finding in fetch(self.proxy.url + "findings")["findings"]:
            worst.setdefault(finding["upstream"], finding["severity"])
        ranks = [["critical", "warning", "notice"].index(each) for each in worst.values()]
        self.assertEqual(ranks, sorted(ranks))
        self.finds("slow", "slow", "critical")
        self.focus("#more")
        browser.press_enter()
        self.photograph("thirty")

    def test_the_filter_goes_by_name_and_by_trouble_and_keeps_the_focus(self):
        self.focus("#filter")
        browser.type("quiet-1")
        self.shows(".name", "^quiet-1 quiet-10 quiet-11 quiet-12$")
        self.await_refreshes(2)
        browser.type("2")
        self.shows("#shown", "^1 of 30 upstreams shown$")
        browser.evaluate("document.activeElement.select()")
        browser.type("turns away")
        self.shows(".name", "^only-429$")

    def test_a_link_keeps_the_focus_and_scrolls_to_its_card_past_the_filter(self):
        self.finds("dead", "unreachable", "Down")
        self.focus("#filter")
        browser.type("quiet")
        self.focus("a[href='#upstream-dead']")
        self.await_refreshes(3)
        browser.press_enter()
        self.await_card_in_view("dead")
        self.photograph("card")

    def test_an_address_with_a_card_opens_at_it(self):
        browser.open(self.proxy.url + "#upstream-quiet-12")
        self.await_card_in_view("quiet-12")

    def await_card_in_view(self, upstream):
        self.shows("[open] .name", f"^{upstream}$")
        self.holds("document.querySelectorAll('[open] canvas').length === 3")
        self.holds("(({top, bottom}) => scrollY > 0 && top >= 0 && bottom <= innerHeight)"
                   "(document.querySelector('[open]').getBoundingClientRect())")

    def test_at_390_px_nothing_is_off_the_screen(self):
        browser.resize(PHONE)
        self.finds("errors", "server_error", "% of its requests")
        self.open_card("errors")
        self.shows(".operations", r"GET /errors/reports/\{\} [\d.]+ req/s · 0% succeeded")
        self.shows(".card .findings", "status 500 affects")
        eventually(lambda: self.assertEqual(set(browser.select(
            "body *", "e.getBoundingClientRect().right > 390 ? e.outerHTML : ''")), {""}))

    def test_a_refresh_is_small_even_with_a_card_open(self):
        self.finds("slow", "slow", "critical")
        self.open_card("dead")
        self.shows(".replicas", "unreachable")
        each = self.await_refreshes(3) / 3
        print(f"\n{each / 1000:.1f} kB a refresh")
        self.assertTrue(1000 < each < 25_000, each)


class OneUpstream(PageTest):
    def setUp(self):
        self.traffic = Traffic(self.addCleanup)
        self.replicas = [self.traffic.add_replica(), self.traffic.add_replica()]
        self.proxy = Proxy([{"upstream": "shop"},
                            {"prefix": "/tips", "upstream": "shop", "fallback": {"body": "none"}}],
                           {"shop": {"endpoints": self.replicas}}, self.addCleanup)
        browser.open(self.proxy.url)
        self.shows("#attention.good #headline", "^Nothing needs attention$")

    def test_each_control_is_stated_and_so_are_the_outage_and_the_restart_that_clears_them(self):
        for control, body, words in [
            (f"drained/{self.replicas[0]}", None, "has drained 1 of its 2 replicas"),
            ("admission", "share: 50%", "admits only 50% of requests"),
            ("fault", "error: transient", 'the error "transient" in 100% of attempts'),
            ("breaker", "force: closed", "The breaker is forced closed"),
        ]:
            self.proxy.control("shop", control, body)
            self.shows(".finding.warning", words)
            self.shows("#attention.warning #headline", "^shop needs attention$")

        self.proxy.kill()
        self.shows("#silence", "^Seawall is not answering .* how things stood at")
        self.assertEqual(browser.text("#readiness"), "not answering")
        browser.resize(PHONE)
        self.holds("scrollTo(0, 9999), scrollY > 0 && "
                   "document.querySelector('#silence').getBoundingClientRect().top >= 0")
        browser.evaluate("scrollTo(0, 0)")
        self.assertEqual(browser.evaluate("document.title"), "Seawall is not answering")
        self.photograph("down")

        self.proxy.start()
        self.shows("#restart", "^Seawall restarted at .* these controls: shop: .* forced closed")
        self.shows("#headline", "^Nothing needs attention$")
        self.assertEqual((browser.text("#readiness"), browser.text("#silence")), ("ready", ""))
        self.photograph("restarted")

        browser.open(self.proxy.url)
        self.shows("[data-cause=started]", r"Started \d+ s ago .* cleared all controls")

    def test_when_every_client_gets_a_fallback_none_is_said_to_be_refused(self):
        self.proxy.control("shop", "breaker", "force: open")
        self.traffic.load(self.proxy, "/tips", rate=20)
        self.shows("#totals", r"^\d+ requests a second in the last 5 s: 100% by fallback\.$")
        self.shows("[data-cause=breaker_forced]", "^warning .* All of them got a fallback")

    def test_injected_errors_are_blamed_on_the_fault(self):
        self.proxy.control("shop", "fault", "error: permanent")
        self.traffic.load(self.proxy, "/", rate=20)
        self.shows("[data-cause=fault_injected]", "^critical .* 100% of its requests")
        self.assertEqual(browser.select(".finding:not(.notice)", "e.dataset.cause"),
                         ["fault_injected"])

    def test_a_line_keeps_the_focus_when_it_changes_places(self):
        proxy = Proxy([{"upstream": "first"}, {"prefix": "/b", "upstream": "second"}],
                      {name: {"endpoints": self.replicas} for name in ["first", "second"]},
                      self.addCleanup)
        browser.open(proxy.url)
        self.focus(".upstream:last-child summary")
        proxy.control("second", "breaker", "force: open")
        self.shows(".name", "^second first$")
        self.assertEqual(browser.text("summary:focus .name"), "second")


class InAProgram(PageTest):
    def test_the_page_speaks_of_the_program_and_of_operations(self):
        program = subprocess.Popen(os.environ["GUARDED_PROGRAM"], stderr=subprocess.PIPE, text=True,
                                   env=os.environ | {"SEAWALL_ADMIN_TOKEN": TOKEN})
        self.addCleanup(program.communicate)
        self.addCleanup(program.kill)
        url = re.search(r"http://\S+", program.stderr.readline())[0]
        browser.open(url)
        self.shows("#headline", "^2 of 2 upstreams and orders itself need attention$")
        self.shows("header", r"not ready orders · up \d+ s findings")
        self.shows("[data-cause=stalled]", "^critical Hung: 12 requests stuck")
        self.shows("[data-cause=breaker_open]", "^critical .* operation reserve ")
        self.assertNotRegex(browser.text("#findings"), "route|look up")
        self.shows(".operations", r"look up \d+ req/s")
        self.holds("document.querySelectorAll('canvas').length === 6")
        self.photograph("program")

        fetch(f"{url}/upstreams/stock/admission", "share: 50%", "PUT")
        self.shows("[data-cause=held_back]", "admits only 50% of requests")
        program.kill()
        self.shows("#silence", "^orders is not answering")


if __name__ == "__main__":
    unittest.main()
