"""The includes run one way, as docs/architecture.md says."""

import re
import unittest

from support import ROOT

# A file may include those of its own line and of the lines above. The longest prefix that matches counts.
LAYERS = [
    ["support/"],
    ["samples/"],
    ["results/"],
    ["generators/"],
    ["opinfo/"],
    ["expectations/", "reports/"],
    ["harness/"],
    ["cli/"],
]
FAKE_LAYERS = [
    ["fake/interface"],
    ["fake/libtorch/"],
    ["fake/symbolic/"],
    ["fake/tensor/"],
    ["fake/"],
    ["fake/dispatch/"],
    ["fake/rules/"],
    ["fake/composites/"],
    ["fake/trace/", "fake/interpose/", "fake/python/"],
]
INSTALLED = set(re.findall(r"fake/[\w/]+\.h", (ROOT / "cmake" / "Install.cmake").read_text()))


def includes_in(*folders):
    """Pairs of a file, and a header that it includes. That of a library keeps its angle brackets."""
    files = [path for folder in folders for path in (ROOT / folder).rglob("*") if path.suffix in (".h", ".cpp")]
    pattern = re.compile(r'^#include (?:"(.+)"|(<.+>))', re.MULTILINE)
    return [
        (str(path.relative_to(ROOT)), ours or other)
        for path in files
        for ours, other in pattern.findall(path.read_text())
    ]


def is_interface(path):
    return re.fullmatch(r"fake/\w+\.h", path) or path in INSTALLED


def layer_of(path, layers):
    name = "fake/interface" if is_interface(path) and not path.startswith("fake/trace/") else path
    matches = [(len(prefix), rank) for rank, line in enumerate(layers) for prefix in line if name.startswith(prefix)]
    return max(matches)[1] if matches else None


def upward(includes, layers):
    ranked = [(layer_of(file, layers), layer_of(header, layers), file, header) for file, header in includes]
    return [(file, header) for low, high, file, header in ranked if high is not None and high > low]


OUTSIDE = includes_in(*(prefix for line in LAYERS for prefix in line))


class Layers(unittest.TestCase):
    def test_an_upward_include_is_seen(self):
        wrong = [("fake/dispatch/plan.cpp", "fake/rules/view.h"), ("fake/checks.h", "fake/tensor/state.h")]
        self.assertEqual(upward([*wrong, ("fake/checks.cpp", "fake/tensor/state.h")], FAKE_LAYERS), wrong)

    def test_no_include_runs_upward(self):
        self.assertEqual(upward(includes_in("fake"), FAKE_LAYERS), [])
        self.assertEqual(upward(OUTSIDE, LAYERS), [])

    def test_the_fake_library_includes_nothing_of_the_harness(self):
        self.assertEqual([pair for pair in includes_in("fake") if not pair[1].startswith(("fake/", "<"))], [])

    def test_the_harness_includes_no_private_header_of_the_fake_library(self):
        self.assertEqual([pair for pair in OUTSIDE if pair[1].startswith("fake/") and not is_interface(pair[1])], [])

    def test_only_one_folder_of_the_harness_includes_libtorch(self):
        users = {file for file, header in OUTSIDE if header.startswith(("fake/", "<ATen/", "<c10/", "<torch/"))}
        self.assertEqual({file for file in users if not file.startswith("harness/torch/")}, {"harness/programs.h"})

    def test_real_inputs_are_made_without_the_fake_library(self):
        for name in ("input_tensors.h", "input_tensors.cpp"):
            self.assertNotIn("fake::", (ROOT / "harness" / "torch" / name).read_text())
