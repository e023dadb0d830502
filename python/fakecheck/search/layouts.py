"""Other strides for the same sizes."""

import random
from dataclasses import replace

from fakecheck.search.call import Call, Spec, dense_strides

LAYOUTS = ("contiguous", "transposed", "reversed", "channels_last", "swapped", "padded", "sliced", "expanded", "offset")


def laid_out(spec: Spec, layout: str) -> Spec:
    dims = list(range(len(spec.sizes)))
    if layout == "offset":
        return replace(spec, offset=8)
    if layout == "contiguous" or not dims:
        return spec.plain()
    orders = {
        "transposed": dims[:-2] + dims[-2:][::-1],
        "reversed": dims[::-1],
        "channels_last": dims[:1] + dims[2:] + dims[1:2],
        "swapped": dims[:-3] + dims[-3:-1][::-1] + dims[-1:],  # as heads and positions are in attention
    }
    if layout in orders:
        strides = dense_strides(spec.sizes, orders[layout])
    elif layout == "padded":
        strides = dense_strides((*spec.sizes[:-1], spec.sizes[-1] + 8))
    elif layout == "sliced":
        strides = tuple(2 * step for step in dense_strides(spec.sizes))
    else:
        strides = (0, *dense_strides(spec.sizes[1:]))
    return replace(spec, strides=None if strides == dense_strides(spec.sizes) else strides, offset=0)


def _suits(call: Call, argument: int, spec: Spec, layout: str) -> bool:
    """Expanding loses values, which would spoil indices, and no kernel can write to such a tensor."""
    return layout != "expanded" or (spec.is_float and not call.parameters[argument].is_written)


def each_layout(call: Call) -> list[Call]:
    """One tensor at a time, and then all together."""
    groups = [[pair] for pair in call.tensors[:8]] + [call.tensors]
    calls = (
        call.changed(
            {slot: laid_out(spec, layout) for slot, spec in group if _suits(call, slot.argument, spec, layout)}
        )
        for group in groups
        for layout in LAYOUTS
    )
    return list({each.key: each for each in calls if each.key != call.key}.values())


def any_layout(call: Call, rng: random.Random) -> Call:
    shared = rng.choice(LAYOUTS) if rng.random() < 0.4 else None
    chosen = [
        (slot, spec, shared or rng.choice(LAYOUTS)) for slot, spec in call.tensors if shared or rng.random() < 0.6
    ]
    step = rng.choice((1, 1, 1, 2))  # any order may have gaps too

    def spaced(spec: Spec) -> Spec:
        return replace(spec, strides=tuple(step * each for each in spec.strides)) if spec.strides else spec

    return call.changed(
        {slot: spaced(laid_out(spec, to)) for slot, spec, to in chosen if _suits(call, slot.argument, spec, to)}
    )
