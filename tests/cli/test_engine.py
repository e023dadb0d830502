"""The engine: it needs no LibTorch, and serves the Python package."""

import json
import os
import subprocess
import sys

from support import BUILD, COMMAND, ROOT, CommandTest

SAMPLE = {"op": "mine::f", "tensors": [{"dtype": "f32", "sizes": [2, 3]}], "args": [{"t": 0}, 4]}


def answer(sizes, strides, dtype="f32"):
    return {
        "outputs": [{"dtype": dtype, "sizes": sizes, "strides": strides, "offset": 0, "device": "cpu", "storage": 1}]
    }


def comparing(real, subject, **more):
    return {"compare": {"sample": SAMPLE, "real": real, "subject": subject, **more}}


class Server(CommandTest):
    def replies(self, *requests):
        lines = "".join((each if isinstance(each, str) else json.dumps(each)) + "\n" for each in requests)
        return [json.loads(line) for line in self.fakecheck("engine", stdin=lines).stdout.splitlines()]

    def test_a_comparison_names_every_kind_and_shows_both_answers(self):
        (reply,) = self.replies(comparing(answer([2, 3], [3, 1]), answer([2, 3], [1, 2], "f64")))
        shown = {"real": "f32[2,3]{3,1}", "subject": "f64[2,3]{1,2}", "call": "mine::f(f32[2,3]{3,1}, 4)"}
        self.assertEqual(reply, {"kinds": ["dtype", "strides"], **shown})

    def test_a_symbol_agrees_only_where_the_answer_depends_on_data(self):
        requests = [comparing(answer([5], [1]), answer(["u0"], [1]), data_dependent=flag) for flag in (True, False)]
        self.assertEqual([reply["kinds"] for reply in self.replies(*requests)], [[], ["sizes"]])

    def test_a_list_is_read_with_its_ops_as_written(self):
        self.write(
            "list.txt", "# mine\nxfail mine.f{float32, f16} values, specialised  # why\nskip mine::* {i8} sizes\n"
        )
        first = {"number": 2, "action": "xfail", "op": "mine.f", "dtypes": ["f16", "f32"]}
        second = {"number": 3, "action": "skip", "op": "mine::*", "dtypes": ["i8"], "kinds": ["sizes"], "comment": ""}
        lines = [{**first, "kinds": ["specialised", "values"], "comment": "why"}, second]
        self.assertEqual(self.replies({"list": "list.txt"}), [{"lines": lines}])

    def test_a_bad_request_gets_its_cause_and_the_next_an_answer(self):
        self.write("bad.txt", "\nxfail mine::f {f32} strdes\n")
        causes = {
            "{": "JSON",
            "[]": "an object",
            "{}": '"compare" or "list"',
            '{"compare": {}}': '"sample"',
            '{"list": "missing.txt"}': "missing.txt",
            '{"list": "bad.txt"}': "bad.txt:2",
            '{"list": "-"}': "a file's name",
        }
        *errors, last = self.replies(*causes, comparing({"error": "no"}, answer([1], [1])))
        for reply, cause in zip(errors, causes.values(), strict=True):
            self.assertIn(cause, reply["error"])
        self.assertEqual(last["kinds"], ["missing-error"])

    def test_it_answers_before_its_input_ends(self):
        with subprocess.Popen([COMMAND, "engine"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as server:
            server.stdin.write(b"{}\n")
            self.assertIn(b"error", server.stdout.readline())

    def test_it_neither_links_nor_loads_libtorch(self):
        loaded = self.shell("LD_DEBUG=files fakecheck engine </dev/null").stderr
        self.assertIn("libfakecheck_engine.so", loaded)
        self.assertNotRegex(loaded, r"lib(torch|c10|fakecheck_fake|fakecheck_harness)\w*\.so")


class WithoutLibTorch(CommandTest):
    """FAKECHECK_LIBTORCH names an empty folder."""

    def without(self, *args, code=0):
        return self.fakecheck(*args, code=code, env={**os.environ, "FAKECHECK_LIBTORCH": str(self.folder)})

    def test_a_custom_op_is_checked_and_replayed(self):
        imported = ["--import", ROOT / "tests" / "planted" / "foreign.py"]
        selection = ["--op", "foreign::wrong_strides", "--dtype", "f32", "--samples", 20, "-j1"]
        shown = self.without("run", *imported, *selection, code=1).stdout
        self.assertIn("FAIL foreign::wrong_strides {f32}: strides", shown)
        (failure,) = (self.folder / "failures").iterdir()
        self.assertIn("1 of 1 samples mismatched", self.without("replay", *imported, failure, code=1).stdout)

    def test_the_shipped_list_holds_where_a_composite_reads_values(self):
        ops = ["--op", "one_hot", "--op", "narrow.Tensor", "--op", "is_nonzero", "--op", "quantile"]
        shown = self.without("run", "--subject", "python", *ops, "--dtype", "f32,i64", "-j1").stdout
        self.assertIn("refusals accepted", shown)

    def test_the_samples_are_the_same(self):
        selection = ["--op", "aten::_philox*", "--op", "randint*", "--op", "*pool2d", "--dtype", "f32", "--samples", 4]
        self.assertEqual(
            self.without("samples", *selection, "-j1").stdout, self.fakecheck("samples", *selection).stdout
        )

    def test_only_what_needs_libtorch_says_so(self):
        for command in (["run"], ["run", "--subject", "meta"], ["propagate", "-"]):
            self.assertIn("can't load LibTorch", self.without(*command, code=2).stderr)
        self.assertIn("suggest", self.without("--help").stdout)


class Package(CommandTest):
    def test_check_and_suggest_become_the_python_module(self):
        self.write("python", '#!/bin/sh\necho "$@"; echo "$PYTHONPATH"; echo "$FAKECHECK_BUILD"; exit 1\n')
        (self.folder / "python").chmod(0o755)
        for line in ("check a --python ./python --dry", "suggest --python=./python a --dry"):
            words, path, build = self.shell(f"PYTHONPATH=mine fakecheck {line}", code=1).stdout.splitlines()
            self.assertEqual(words, f"-m fakecheck {line.split()[0]} a --dry")
            self.assertEqual((path, build), (f"{ROOT}/python:mine", str(BUILD.resolve())))
        self.assertIn("nowhere: No such file", self.fakecheck("check", "--python", "nowhere", code=2).stderr)
        self.assertIn("--python needs", self.fakecheck("check", "--python", code=2).stderr)

    def test_the_package_finds_the_command_or_says_where_it_looked(self):
        program = "from fakecheck.command import native_command; print(native_command())"
        find = f"PYTHONPATH='{ROOT}/python' '{sys.executable}' -Bc '{program}'"
        self.assertEqual(self.shell(f"FAKECHECK_BUILD='{BUILD}' {find}").stdout, f"{BUILD.resolve()}/bin/fakecheck\n")
        self.assertIn("empty/bin/fakecheck", self.shell(f"FAKECHECK_BUILD=empty {find}", code=1).stderr)
