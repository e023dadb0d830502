"""Writes each fuzzer's first inputs. Usage: seeds.py COMMAND FOLDER"""

import io
import json
import pathlib
import subprocess
import sys
import zipfile

import torch

command, folder = sys.argv[1], pathlib.Path(sys.argv[2])


def fakecheck(*args, stdin=b""):
    return subprocess.run([command, *args], input=stdin, capture_output=True, check=False).stdout


def save(target, *inputs):
    (folder / target).mkdir(parents=True)
    for number, content in enumerate(inputs):
        (folder / target / str(number)).write_bytes(content)


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.cat([x, x * 2.5], 1).view(x.size(0), -1).sort()[0].nonzero()


save(
    "list",
    b"# fakecheck: seed=0\nxfail aten::flip {bf16, f32} strides # why\r\nskip relu {float} dtype, crash max=3\n",
    b"flaky aten.add.Tensor {i64} sizes\nnever myops::op {f16} crash\n",
    b"#a\nmissing aten::flip dynamic_output_shape # why\n",
)
ops = [word for op in ("add.out", "index.Tensor", "_to_copy", "_coalesce", "clone") for word in ("--op", op)]
samples = fakecheck("samples", *ops, "--dtype", "c64,qu8", "--samples", "8")
save("sample", *samples.splitlines(), *fakecheck("observe", "--symbolic", "-", stdin=samples).splitlines())
calls = [{"op": "t", "args": [{"t": 0}]}, {"op": "sum", "args": [{"r": [0, 0]}], "kwargs": {"dtype": {"dtype": "f64"}}}]
tensors = [{"dtype": "f32", "sizes": [2], "strides": [1], "data": [1, 2]}, {"dtype": "i8", "sizes": [], "storage": 0}]
program = {"tensors": tensors, "calls": calls, "names": ["x", "y"], "constants": [0], "outputs": [{"r": [1, 0]}]}
save("program", json.dumps(program).encode())

run = ["run", "--subject", "meta", "--op", "relu", "--op", "add.out", "--dtype", "f32", "--no-expect", "--failures", ""]
save("results", json.dumps({**json.loads(fakecheck(*run, "--json", "-")), "unselected": ["aten::abs"]}).encode())

archive = io.BytesIO()
torch.export.save(
    torch.export.export(Model(), (torch.ones(3, 2),), dynamic_shapes=[{0: torch.export.Dim.AUTO}]), archive
)
with zipfile.ZipFile(archive) as files:
    save("archive", archive.getvalue(), *(files.read(name) for name in files.namelist() if name.endswith("model.json")))
