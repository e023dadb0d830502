"""Takes architectures of transformers and timm through a training step: real, under FakeTensorMode and under fake_mode.

Usage: PYTHONPATH=python python bench/architectures.py [--every N] [NAME...]

It needs both libraries, and no network. A run passes if its outputs and gradients have the real run's metadata.
"""

import argparse
import collections
import contextlib
import functools
import itertools
import logging
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import timm  # type: ignore[import-not-found]
import torch
import transformers  # type: ignore[import-not-found]
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._pytree import tree_leaves
from transformers.models.auto import modeling_auto  # type: ignore[import-not-found]

import fakecheck

Build = Callable[[], tuple[torch.nn.Module, dict[str, Any]]]

MOST_PARAMETERS = 12_000_000
SMALL = {
    **dict.fromkeys(("hidden_size", "d_model", "n_embd", "embed_dim", "embedding_size"), 64),
    **dict.fromkeys(("intermediate_size", "d_ff", "encoder_ffn_dim", "decoder_ffn_dim", "ffn_dim"), 96),
    **dict.fromkeys(("moe_intermediate_size", "shared_expert_intermediate_size"), 32),
    **dict.fromkeys(("num_hidden_layers", "num_layers", "n_layer", "encoder_layers", "decoder_layers"), 2),
    **dict.fromkeys(("num_attention_heads", "num_heads", "n_head", "num_key_value_heads"), 4),
    **dict.fromkeys(("encoder_attention_heads", "decoder_attention_heads"), 4),
    **dict.fromkeys(("num_experts", "num_local_experts", "n_routed_experts"), 8),
    **dict.fromkeys(("head_dim", "d_kv"), 16),
    **dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"), 1),
    "num_decoder_layers": 2,
    "vocab_size": 200,
}


def language_model(name: str, auto: Any) -> tuple[torch.nn.Module, dict[str, Any]]:
    kind = transformers.CONFIG_MAPPING[name]
    usual = kind().to_dict()
    config = kind(**{key: value for key, value in SMALL.items() if key in usual})
    tokens = torch.randint(2, 100, (2, 16))
    return auto.from_config(config), {"input_ids": tokens, "labels": tokens}


def image_model(name: str) -> tuple[torch.nn.Module, dict[str, Any]]:
    model = timm.create_model(name, num_classes=10)
    config = model.pretrained_cfg
    return model, {"x": torch.randn(2, *(config["input_size"] if config.get("fixed_input_size") else (3, 64, 64)))}


def architectures() -> Iterator[tuple[str, Build]]:
    seen = set()
    for names, auto in (
        (modeling_auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES, transformers.AutoModelForSeq2SeqLM),
        (modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES, transformers.AutoModelForMaskedLM),
        (modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, transformers.AutoModelForCausalLM),
    ):
        for name in (name for name in names if name not in seen):
            seen.add(name)
            yield name, functools.partial(language_model, name, auto)
    for module in timm.list_modules():
        names = timm.list_models(module=module)
        words = ("test_", "atto", "femto", "pico", "nano", "xxs", "tiny", "050", "_xs", "18", "small")
        if name := next((name for word, name in itertools.product(words, names) if word in name), None):
            yield f"timm/{name}", functools.partial(image_model, name)


def metadata_of(tensor: torch.Tensor | None) -> object:
    if tensor is None:
        return None
    strides = [stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if size > 1]
    return tensor.dtype, tuple(tensor.shape), strides


def step(build: Build) -> dict[str, object]:
    torch.manual_seed(0)
    model, inputs = build()
    optimizer = torch.optim.AdamW(model.train().parameters())
    outputs = [each for each in tree_leaves(model(**inputs)) if isinstance(each, torch.Tensor)]
    outputs[0].sum().backward()
    optimizer.step()
    gradients = {name: metadata_of(parameter.grad) for name, parameter in model.named_parameters()}
    return {**{f"output {i}": metadata_of(each) for i, each in enumerate(outputs)}, **gradients}


def is_small(build: Build) -> bool:
    with torch.device("meta"):
        return sum(each.numel() for each in build()[0].parameters()) <= MOST_PARAMETERS


def fault_under(mode: contextlib.AbstractContextManager[Any], build: Build, real: dict[str, object]) -> str:
    try:
        with mode:
            fake = step(build)
    except Exception as error:
        return " ".join(f"{type(error).__name__}: {error}".split())[:240]
    return next((f"{key} is {fake.get(key)}, not {real[key]}" for key in real if fake.get(key) != real[key]), "")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--every", type=int, default=1)
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    counts: collections.Counter[str] = collections.Counter()
    for name, build in list(architectures())[:: options.every]:
        if options.names and name not in options.names:
            continue
        try:
            real = step(build) if is_small(build) else None
        except Exception:
            real = None
        if real is None:
            counts["have no small configuration that runs"] += 1
            continue
        counts["run for real"] += 1
        ours = fault_under(fakecheck.fake_mode(), build, real)
        # FakeTensor is slow, and only decides whether a failure counts.
        theirs = fault_under(FakeTensorMode(allow_non_fake_inputs=True), build, real) if ours else ""
        outcome = "pass" if not ours else "fail under FakeTensorMode too" if theirs else "fail only under fake_mode"
        counts[outcome] += 1
        if ours:
            print(f"{name}: {outcome}: {ours}", flush=True)
    print(", ".join(f"{count} {what}" for what, count in counts.items()))


if __name__ == "__main__":
    main()
