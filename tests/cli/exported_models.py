"""Exports small models into the current folder, as NAME.pt2, and prints what real execution gives each node."""

import json

import torch
from torch import nn


class ResidualNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.ReLU(inplace=True), nn.MaxPool2d(2))
        self.block = nn.Sequential(nn.Conv2d(8, 8, 3, padding=1, groups=8), nn.Hardswish(), nn.Conv2d(8, 8, 1))
        self.head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 5))

    def forward(self, images):
        features = self.stem(images)
        return self.head(features + self.block(features))


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(20, 16)
        self.layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)

    def forward(self, tokens, weights):
        with torch.no_grad():
            positions = torch.arange(tokens.shape[1]).unsqueeze(-1).sin()
        return (self.layer(self.embedding(tokens) + positions) * weights.unsqueeze(-1)).mean(1)


class Router(nn.Module):
    """Sends the rows that a gate picks through an expert."""

    def __init__(self):
        super().__init__()
        self.gate, self.expert = nn.Linear(6, 1), nn.Sequential(nn.Linear(6, 9), nn.GELU(), nn.Linear(9, 6))

    def forward(self, rows):
        picked = (self.gate(rows).squeeze(1) > 0).nonzero().squeeze(1)
        return rows.index_add(0, picked, self.expert(rows[picked]))


class Recorder(torch.fx.Interpreter):
    def __init__(self, module):
        super().__init__(module)
        self.seen = {}

    def run_node(self, node):
        result = super().run_node(node)
        if node.op == "call_module" and isinstance(self.fetch_attr(node.target), torch.fx.GraphModule):
            inner = Recorder(self.fetch_attr(node.target))
            inner.run(*self.fetch_args_kwargs_from_env(node)[0])
            self.seen |= inner.seen
        if node.op == "call_function" and isinstance(result, torch.Tensor):
            self.seen[node.name] = {"dtype": str(result.dtype), "sizes": result.shape, "strides": result.stride()}
        return result


def export(name, model, inputs, *other_inputs, **options):
    program = torch.export.export(model.eval(), inputs, **options)
    torch.export.save(program, f"{name}.pt2")
    runs = []
    for each in (inputs, *other_inputs):
        recorder = Recorder(program.module())
        recorder.run(*each)
        runs.append(recorder.seen)
    return runs


def sentences(batch):
    return torch.randint(20, (batch, 7)), torch.rand(batch, 7)


torch.manual_seed(0)
images = torch.randn(2, 3, 16, 16).contiguous(memory_format=torch.channels_last)
batch = {0: torch.export.Dim("batch", min=2)}
real = {
    "cnn": export("cnn", ResidualNet(), (images,)),
    "encoder": export("encoder", Encoder(), sentences(3), sentences(5), dynamic_shapes=(batch, batch)),
    "router": export("router", Router(), (torch.randn(10, 6),)),
}
print(json.dumps(real))
