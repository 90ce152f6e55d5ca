"""A whole network, from windows in plant units to estimates, and the epochs that train it."""

import copy
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from agent.records import Array
from exporter.bodies import build_body
from exporter.recipe import BATCH, Recipe, Regimen, Size
from exporter.scaling import Scaling, min_max, with_linear_path

_CHUNK = 256
_ONE_AT_A_TIME = threading.RLock()


@dataclass(frozen=True)
class Network:
    scaling: Scaling
    body: nn.Sequential
    members: int

    def predict(self, windows: Array) -> Array:
        """(n,) of windows (n, steps, tags) with no gaps."""
        return self.correct(*self.scaling.apply(windows))

    def correct(self, inputs: Array, linear: Array) -> Array:
        with torch.inference_mode():
            outputs = torch.cat([self.output(chunk) for chunk in torch.from_numpy(inputs).split(_CHUNK)])
        estimates: Array = linear + self.scaling.spread * outputs.cpu().numpy().astype(float)
        return estimates

    def output(self, inputs: Tensor) -> Tensor:
        device = next(self.body.parameters()).device
        outputs: Tensor = self.body(inputs.to(device).expand(self.members, *inputs.shape))
        return outputs.mean(dim=(0, 2))


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """One thread and one stream of chance, so that training repeats exactly; the caller's own are put back."""
    # PyTorch's generator belongs to the process, and a Dask worker runs trials on several threads.
    with _ONE_AT_A_TIME, torch.random.fork_rng(devices=[]):
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        torch.manual_seed(seed)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


def epochs(windows: Array, values: Array, recipe: Recipe, size: Size, device: str) -> Iterator[tuple[Network, float]]:
    """Endlessly: the one network, before training and then after each epoch, with its RMSE during that epoch."""
    scaling = (min_max if recipe.preset == "paper" else with_linear_path)(windows, values)
    inputs, linear = scaling.apply(windows)
    body = build_body(recipe.network, size, inputs.shape[1], inputs.shape[2]).to(device)
    if scaling.spans:
        # Training then starts from the linear fit, and early stopping can stay there.
        for parameter in body[-1].parameters():
            nn.init.zeros_(parameter)
    network = Network(scaling, copy.deepcopy(body).eval(), size.members)
    yield network, float(np.sqrt(np.mean((network.correct(inputs, linear) - values) ** 2)))
    left = (values - linear) / (scaling.spread or 1)
    examples, wanted = (torch.as_tensor(array, dtype=torch.float32, device=device) for array in (inputs, left))
    regimen = recipe.regimen
    descent = _Descent(body, network.body, regimen)
    while True:
        squares = torch.zeros((), device=device)
        orders = torch.stack([torch.randperm(len(values)) for _ in range(size.members)])
        for rows in orders.tensor_split(-(-len(values) // BATCH), dim=1):
            batch = examples[rows]
            batch = batch + regimen.noise * torch.randn_like(batch) if regimen.noise else batch
            loss = nn.functional.mse_loss(body(batch)[..., 0], wanted[rows])
            descent.step(loss)
            squares += loss.detach() * rows.shape[1]
        yield network, scaling.spread * float(squares / len(values)) ** 0.5


class _Descent:
    """Adam, called as a function: PyTorch's optimizer classes import its compiler, which outlasts a small training."""

    def __init__(self, body: nn.Module, averaged: nn.Module, regimen: Regimen) -> None:
        self._weights: list[Tensor] = list(body.parameters())
        self._averages, self._regimen = list(averaged.parameters()), regimen
        self._means = [torch.zeros_like(weight) for weight in self._weights]
        self._squares = [torch.zeros_like(weight) for weight in self._weights]
        self._counts = [weight.new_zeros(()) for weight in self._weights]

    def step(self, loss: Tensor) -> None:
        gradients = [gradient.contiguous() for gradient in torch.autograd.grad(loss, self._weights)]
        with torch.no_grad():
            adam(
                self._weights, gradients, self._means, self._squares, [], self._counts,
                lr=self._regimen.rate, weight_decay=self._regimen.decay, decoupled_weight_decay=True,
                beta1=0.9, beta2=0.999, eps=1e-8, amsgrad=False, maximize=False, fused=True,
            )  # fmt: skip
            for average, weight in zip(self._averages, self._weights, strict=True):
                average.lerp_(weight, self._regimen.averaging)
