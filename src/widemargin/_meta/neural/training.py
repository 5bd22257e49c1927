"""The two stages of training a network: contrastive, and then with a head on the labels.

The host waits for the device once an epoch, to read the losses.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import torch
from rich.console import Console
from rich.progress import BarColumn, Progress, TimeRemainingColumn
from torch import nn
from torch.nn import functional

from widemargin._meta.neural.calling import DeviceRows, augmented, float_type, outputs
from widemargin._support.arrays import Floats, Integers

_WARM_UP = 0.05  # of the steps


class Bar:
    """A live bar in a terminal. Logs and notebooks get a line for each epoch."""

    _WIDTH = 20

    def __init__(self, display: Progress, stage: str, epochs: int, steps: int) -> None:
        self._display, self._stage, self._epochs = display, stage, epochs
        self._task = display.add_task(stage, total=epochs * steps, state="")

    def step(self) -> None:
        self._display.advance(self._task)

    def end_epoch(self, epoch: int, loss: float, validation_loss: float | None = None) -> None:
        state = f"epoch {epoch}/{self._epochs}  loss {loss:.3g}"
        if validation_loss is not None:
            state += f"  validation {validation_loss:.3g}"
        self._display.update(self._task, state=state)
        if self._display.disable:
            done = "#" * (self._WIDTH * epoch // self._epochs)
            self._display.console.out(f"[widemargin] {self._stage} |{done:{self._WIDTH}}| {state}")


@contextmanager
def progress_bar(stage: str, epochs: int, steps: int, verbose: bool) -> Iterator[Bar]:
    console = Console(stderr=True, quiet=not verbose, force_jupyter=False, highlight=False)
    columns = "{task.description}", BarColumn(), "{task.fields[state]}", TimeRemainingColumn()
    is_live = verbose and console.is_interactive
    display = Progress(*columns, console=console, disable=not is_live, redirect_stdout=False)
    with display if is_live else nullcontext():
        yield Bar(display, stage, epochs, steps)


@dataclass(frozen=True)
class Settings:
    """The estimator's parameters of the same names."""

    loss: str
    max_epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    patience: int
    augment: Callable[[torch.Tensor], Any] | None
    pretrain_epochs: int
    temperature: float
    verbose: bool


@dataclass(frozen=True)
class Labels:
    classes: Integers
    weights: Floats
    trained: Integers  # places of the rows that gradients come from
    held_out: Integers


def pretrain(network: nn.Module, rows: DeviceRows, settings: Settings) -> list[float]:
    """Draw each row toward its augmentation and away from the others. Return the epochs' losses."""
    augment, history = settings.augment, []
    if augment is None or not settings.pretrain_epochs:
        return []
    if not any(weight.requires_grad for weight in network.parameters()):
        raise ValueError("the network has no weights to pre-train: set pretrain_epochs=0")

    def loss_of(batch: torch.Tensor) -> torch.Tensor:
        originals = rows[batch]
        both = torch.cat([originals, augmented(augment, originals)])
        return _contrastive(outputs(network, both), settings.temperature)

    places = torch.arange(len(rows), device=rows.device)
    descent = _Descent(network, places, settings.pretrain_epochs, settings)
    with progress_bar("pre-training", descent.epochs, descent.steps, settings.verbose) as bar:
        for epoch, loss in descent.run(loss_of, bar):
            history.append(loss)
            bar.end_epoch(epoch, loss)
    return history


def train(
    network: nn.Module, width: int, rows: DeviceRows, labels: Labels, settings: Settings
) -> tuple[list[float], list[float]]:
    """Train with a linear head. Return the epochs' losses, in training and on held-out rows."""
    history: list[float] = []
    validation: list[float] = []
    if not settings.max_epochs:
        return history, validation
    device, dtype = rows.device, float_type(network)
    head = nn.Linear(width, int(labels.classes.max()) + 1).to(device, dtype)
    model = nn.ModuleList([network, head])
    classes, trained, held_out = (
        torch.as_tensor(part, dtype=torch.int64, device=device)
        for part in (labels.classes, labels.trained, labels.held_out)
    )
    relative = labels.weights / labels.weights[labels.trained].mean()
    weights = torch.as_tensor(relative, dtype=dtype, device=device)

    def row_losses(batch: torch.Tensor) -> torch.Tensor:
        inputs = rows[batch]
        if model.training and settings.augment is not None:
            inputs = augmented(settings.augment, inputs)
        scores = head(outputs(network, inputs).to(dtype))
        return weights[batch] * _HEADS[settings.loss](scores, classes[batch])

    @torch.no_grad()
    def validation_loss() -> float:
        model.eval()
        total = sum(row_losses(batch).sum() for batch in held_out.split(settings.batch_size))
        return float(total / weights[held_out].sum())

    descent, best, best_epoch = _Descent(model, trained, settings.max_epochs, settings), None, 0
    with progress_bar("training", descent.epochs, descent.steps, settings.verbose) as bar:
        for epoch, loss in descent.run(lambda batch: row_losses(batch).mean(), bar):
            history.append(loss)
            if not len(held_out):
                bar.end_epoch(epoch, loss)
                continue
            validation.append(_finite(validation_loss(), epoch))
            bar.end_epoch(epoch, loss, validation[-1])
            if validation[-1] <= min(validation):
                best, best_epoch = deepcopy(network.state_dict()), epoch
            elif epoch - best_epoch >= settings.patience:
                break
    if best is not None:
        network.load_state_dict(best)
    return history, validation


class _Descent:
    """AdamW on shuffled batches. Its rate rises briefly, and then falls along a cosine."""

    def __init__(
        self, model: nn.Module, places: torch.Tensor, epochs: int, settings: Settings
    ) -> None:
        self.epochs = epochs
        # Batches of even sizes, and never a lone row, which batch normalisation refuses.
        self.steps = min(math.ceil(len(places) / settings.batch_size), len(places) // 2)
        self._model, self._places, self._peak = model, places, settings.learning_rate
        self._weights = weights = [weight for weight in model.parameters() if weight.requires_grad]
        self._optimiser = torch.optim.AdamW(
            weights,
            weight_decay=settings.weight_decay,
            fused=places.is_cuda and all(weight.is_floating_point() for weight in weights),
        )

    def run(
        self, loss_of: Callable[[torch.Tensor], torch.Tensor], bar: Bar
    ) -> Iterator[tuple[int, float]]:
        """Yield each epoch's number, from 1, and its mean loss."""
        for epoch in range(self.epochs):
            _start_training(self._model)
            order = torch.randperm(len(self._places), device=self._places.device)
            seen = []
            for step, batch in enumerate(self._places[order].tensor_split(self.steps)):
                self._optimiser.param_groups[0]["lr"] = self._rate(epoch * self.steps + step)
                loss = loss_of(batch)
                loss.backward()
                for weight in self._weights:
                    if weight.grad is not None and weight.grad.is_sparse:  # AdamW refuses it
                        weight.grad = weight.grad.to_dense()
                self._optimiser.step()
                self._optimiser.zero_grad()
                seen.append(loss.detach())
                bar.step()
            yield epoch + 1, _finite(float(torch.stack(seen).mean()), epoch + 1)

    def _rate(self, step: int) -> float:
        total = self.epochs * self.steps
        rising = min((step + 1) / (_WARM_UP * total), 1)
        return self._peak * rising * (1 + math.cos(math.pi * step / total)) / 2


def _start_training(model: nn.Module) -> None:
    """A frozen normalisation keeps its statistics too, or a frozen backbone would still drift."""
    model.train()
    for layer in model.modules():
        learns = [weight.requires_grad for weight in layer.parameters()]
        if getattr(layer, "track_running_stats", False) and learns and not any(learns):
            layer.eval()


def _finite(loss: float, epoch: int) -> float:
    if not math.isfinite(loss):
        raise ValueError(
            f"the loss became {loss} in epoch {epoch}: lower learning_rate, scale X, or check "
            "that the network and augment return finite values"
        )
    return loss


def _hinge(scores: torch.Tensor, classes: torch.Tensor) -> torch.Tensor:
    """Return each row's hinge losses against the other classes, summed as in one-vs-one."""
    shortfalls = 1 + scores - scores.gather(1, classes[:, None])
    return shortfalls.relu().scatter(1, classes[:, None], 0.0).sum(1)


def _logistic(scores: torch.Tensor, classes: torch.Tensor) -> torch.Tensor:
    return functional.cross_entropy(scores, classes, reduction="none")


def _contrastive(features: torch.Tensor, temperature: float) -> torch.Tensor:
    """Return the log loss of picking each row's partner, half a batch away, by its cosine."""
    # Centred, as the features of the final kernel are.
    directions = functional.normalize(features - features.mean(0))
    places = torch.arange(len(features), device=features.device)
    cosines = (directions @ directions.T).masked_fill(places[:, None] == places, -torch.inf)
    return functional.cross_entropy(cosines / temperature, places.roll(len(features) // 2))


_HEADS = {"hinge": _hinge, "logistic": _logistic}
