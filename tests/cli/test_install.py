"""An installed copy, moved elsewhere, and a project that links it."""

import os
import shutil
import subprocess

from support import BUILD, ROOT, CommandTest


class Installed(CommandTest):
    def setUp(self):
        super().setUp()
        self.shell(f"cmake --install '{BUILD}' --prefix first && mv first moved")

    def test_the_command_finds_its_lists_its_worker_and_its_libraries(self):
        (shipped,) = self.folder.glob("moved/share/fakecheck/expectations/lists/torch-2.14/fake.cpu.txt")
        self.shell("moved/bin/fakecheck run --op relu")
        with shipped.open("a") as file:
            file.write("xfail aten::relu {f32} strides\n")
        self.assertIn("moved/share/fakecheck/", self.shell("moved/bin/fakecheck run --op relu", code=1).stdout)
        shutil.rmtree(shipped.parent)
        self.assertIn("Make it with `fakecheck regen`", self.shell("moved/bin/fakecheck run", code=2).stderr)

        self.write("moved/share/fakecheck/python/fakecheck/subjects.py", "raise SystemExit('the installed worker')")
        self.assertIn("the installed worker", self.shell("moved/bin/fakecheck run --subject python", code=2).stderr)
        loaded = self.shell("LD_DEBUG=libs moved/bin/fakecheck --version").stderr
        self.assertNotIn(f"calling init: {BUILD}", loaded)

    def test_a_torch_that_is_missing_or_of_another_version_is_named(self):
        self.assertIn("can't load LibTorch", self.shell("FAKECHECK_LIBTORCH=. moved/bin/fakecheck run", code=2).stderr)
        self.write("other.cpp", 'extern "C" unsigned long aoti_torch_abi_version() { return 0x0209UL << 48; }')
        subprocess.run(
            [os.environ.get("CXX", "c++"), "-shared", "-o", "libtorch.so", "other.cpp"], cwd=self.folder, check=True
        )
        shown = self.shell("FAKECHECK_LIBTORCH=. moved/bin/fakecheck run", code=2).stderr
        self.assertRegex(shown, r"built for torch 2\.\d+, and the one that it found is 2\.9")

    def test_a_separate_project_links_both_libraries_with_the_public_headers_alone(self):
        headers = self.folder / "moved/include/fakecheck"
        shutil.copytree(ROOT / "examples" / "consumer", self.folder / "source")
        includes = "".join(f'#include "{path.relative_to(headers)}"\n' for path in headers.rglob("*.h"))
        self.write("source/consumer.cpp", includes + self.read("source/consumer.cpp"))
        self.shell('CXXFLAGS=$FAKECHECK_SANITIZE_FLAGS cmake -S source -B consumer -DCMAKE_PREFIX_PATH="$PWD/moved"')
        shown = self.shell("cmake --build consumer >&2 && consumer/consumer").stdout
        self.assertEqual(shown, "f32[1048576,1048576]{1,1048576} cuda:0\nrelu conforms\n")
