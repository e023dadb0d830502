"""The HTML page in a browser, the Markdown summary's size, and hostile text in every report."""

import html
import json
import os
import re
import shutil
import subprocess
import xml.etree.ElementTree as ET

from support import PLANTED, CommandTest

HOSTILE = "</script><script>document.title='ran'</script><img src=x> ]]> | `` ``` <!-- & \" '"
BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


class Reports(CommandTest):
    def shown(self, fragment="", then=""):
        """The page's body as the browser has it after its script, and after the script `then`."""
        if BROWSER is None and "FAKECHECK_CI" not in os.environ:
            self.skipTest("Chromium is not installed")
        self.write("shown.html", self.read("r.html").replace("</body>", f"<script>{then}</script></body>"))
        options = ["--headless", "--no-sandbox", "--disable-background-networking", "--virtual-time-budget=2000"]
        address = (self.folder / "shown.html").as_uri() + "#" + fragment
        command = [BROWSER, *options, f"--user-data-dir={self.folder / 'profile'}", "--dump-dom", address]
        dom = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        self.assertIn("<title>fakecheck", dom)
        return dom.partition("<body>")[2].partition("<script")[0]

    def report(self, results, *args):
        self.write("given.json", json.dumps(results))
        files = ["--html", "r.html", "--markdown", "r.md", "--junit", "r.xml"]
        return self.fakecheck("report", "given.json", *files, "--failures", "", *args, code=1)

    def planted(self, *ops):
        return self.results(*PLANTED, *(word for op in ops for word in ("--op", "planted::" + op)), "--dtype", "f32")

    def test_the_page_opens_on_what_is_new(self):
        self.write("old.json", json.dumps(self.planted("dtype")))
        self.report(self.planted("dtype", "strides", "right"), "--baseline", "old.json")
        self.assertNotRegex(self.read("r.html"), r"src=|href=|url\(|https?:")
        page = self.shown()
        self.assertEqual(rows_of(page), ["planted::strides"])
        self.assertIn("f32[2,2]{<mark>1</mark>,<mark>2</mark>}", page)
        self.assertIn("xfail planted::strides {f32} strides", page)
        repro = html.unescape(re.search(r"<pre>(printf .*?)</pre>", page)[1])
        self.assertIn("FAIL planted::strides", self.shell(repro, code=1).stdout)

        self.assertEqual(rows_of(self.shown("view=failing&kind=dtype")), ["planted::dtype"])
        typing = """addEventListener("hashchange", () => { search.value = "RIGHT";
            search.dispatchEvent(new Event("input", {bubbles: true})); }, {once: true});
            document.querySelector("button[value=all]").click();"""
        self.assertEqual(rows_of(self.shown(then=typing)), ["planted::right"])

    def test_the_page_leads_with_the_causes(self):
        self.report(self.planted("dtype", "strides", "right"))
        page = self.shown(then="document.querySelector('tr.cause').click()")
        causes = page.partition("By overload")[0]
        self.assertEqual(re.findall(r'class="badge fails">(.*?)<', causes), ["dtype", "strides"])
        self.assertIn("| fakecheck replay", causes)

    def test_with_every_overload_failing_the_reports_stay_small(self):
        one = self.planted("strides")
        names = [f"aten::op{number:04}" + "x" * 300 for number in range(4000)]
        many = {key: [{**one[key][0], "op": name} for name in names] for key in ("ops", "findings")}
        totals = {key: value * len(names) for key, value in one["totals"].items()}
        self.report({**one, **many, "totals": totals, "run": {**one["run"], "selected": len(names)}})
        self.assertLess(len(self.read("r.md").encode()), 1 << 20)
        self.assertRegex(self.read("r.md"), r"\d+ more are in the HTML and JSON reports")
        page = self.shown()
        self.assertEqual(rows_of(page), names[:100])
        self.assertIn("4000 of 4000 overloads", page)

    def test_hostile_text_stays_text(self):
        results = self.planted("strides")
        (op,), (finding,) = results["ops"], results["findings"]
        op["op"] = finding["op"] = finding["message"] = op["failures"][0]["note"] = HOSTILE
        op["failures"][0]["subject"] = {"error": HOSTILE}
        op["failures"][0]["place"] = dict.fromkeys(("what", "name", "where"), HOSTILE)
        finding["accept"] = ["xfail x {f32} strides  # " + HOSTILE]
        self.report(results)

        self.assertEqual(ET.parse(self.folder / "r.xml").find(".//testcase").get("name"), HOSTILE)
        outside_blocks = re.sub(r"(?ms)^(`{3,})$.*?^\1$", "", self.read("r.md"))
        outside_code = re.sub(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)", "", outside_blocks)
        self.assertIn(HOSTILE, self.read("r.md"))
        self.assertNotRegex(outside_code, r"[<>|`]")
        page = self.shown()
        self.assertEqual(rows_of(page), [HOSTILE])
        self.assertNotIn("<img", page)


def rows_of(page):
    return [html.unescape(name) for name in re.findall(r'<tr class="op"><th><button[^>]*>(.*?)</button>', page)]
