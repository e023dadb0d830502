"""Tells the library which tensors are parameters, gradients and an optimizer's state."""

import contextlib
import dataclasses
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch.nn.modules import module as modules
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

_PARAMETERS, _GRADIENTS, _STATE = range(3)


@dataclasses.dataclass(frozen=True, repr=False)
class PeakMemory:
    """The parts are in bytes too, and add up to `bytes`. It prints as a report."""

    _text: str
    device: torch.device
    op: str
    bytes: int
    parameters: int
    gradients: int
    optimizer_state: int
    activations: int
    temporaries: int

    def __repr__(self) -> str:
        return self._text.rstrip()


class Labeller:
    def __init__(self, mode: Any) -> None:
        self._mode = mode
        self._modules: weakref.WeakValueDictionary[int, torch.nn.Module] = weakref.WeakValueDictionary()

    def add(self, module: torch.nn.Module, *_: object) -> None:
        self._modules[id(module)] = module

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        with (
            modules.register_module_parameter_registration_hook(self.add),
            modules.register_module_buffer_registration_hook(self.add),
            register_optimizer_step_pre_hook(lambda *_: self._mode.set_in_optimizer(True)),
            register_optimizer_step_post_hook(self._after_step),
        ):
            yield

    def peak(self, device: torch.device | None) -> PeakMemory:
        for module in list(self._modules.values()):
            self._label([*module._parameters.values(), *module._buffers.values()])
        text, found, op, counts = self._mode.peak(device)
        return PeakMemory(text, found, op, *counts)

    def _label(self, weights: Iterable[torch.Tensor | None]) -> None:
        tensors = [each for each in weights if each is not None]
        self._mode.label(tensors, _PARAMETERS)
        self._mode.label([grad for each in tensors if each.is_leaf and (grad := each.grad) is not None], _GRADIENTS)

    def _after_step(self, optimizer: torch.optim.Optimizer, *_: object) -> None:
        """The gradients may be gone by the time of the report."""
        self._mode.set_in_optimizer(False)
        self._label(parameter for group in optimizer.param_groups for parameter in group["params"])
        state = [value for each in optimizer.state.values() for value in each.values()]
        self._mode.label([value for value in state if isinstance(value, torch.Tensor)], _STATE)
