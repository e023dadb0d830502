"""The manual's commands. Blocks marked `sh` are run, a page in one folder. Those marked `bash` need a GPU, a network or
minutes, so only their options are checked."""

import re

from support import BUILD, ROOT, CommandTest

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


class Manual(CommandTest):
    def test_its_commands_run(self):
        scripts = {page.stem: "".join(blocks(page, "sh")) for page in PAGES if blocks(page, "sh")}
        self.assertGreater(len(scripts), 5)
        for name, script in scripts.items():
            with self.subTest(name):
                (self.folder / name).mkdir()
                (self.folder / name / "build").symlink_to(BUILD)
                (self.folder / name / "examples").symlink_to(ROOT / "examples")
                # A command that the page says is to fail must do so.
                script = re.sub(
                    r"(?m)^(.*?)\s+# exits 1\b(?! if).*$", r"status=0; \1 || status=$?; [ $status = 1 ]", script
                )
                self.shell(f"cd {name}\n" + script.replace("./fakecheck", "fakecheck"))

    def test_its_other_commands_have_the_options_shown(self):
        text = "".join(block for page in PAGES for block in blocks(page, "bash"))
        commands = re.findall(r"(?m)(?:^|\| |\./)fakecheck ([a-z]+)([^|#\n]*)", text)
        self.assertGreater(len(commands), 5)
        known = {command: self.fakecheck(command, "--help").stdout for command in {command for command, _ in commands}}
        for command, rest in commands:
            for option in re.findall(r"--[a-z-]+", rest):
                self.assertRegex(known[command], option + r"\b")

    def test_its_links_lead_somewhere(self):
        for page in PAGES:
            prose = re.sub(r"(?ms)^```.*?^```|`[^`\n]*`", "", page.read_text())
            for target in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
                self.assertTrue((page.parent / target).exists(), f"{page.name}: {target}")

    def test_its_records_are_valid(self):
        sample, observations, program = blocks(ROOT / "docs" / "formats.md", "json")
        answers = self.fakecheck("observe", "-", stdin=sample + program).stdout.splitlines()
        self.assertEqual((answers[0], len(answers)), (observations.splitlines()[0], 3))
