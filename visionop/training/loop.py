"""The training loop."""

import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from accelerate import Accelerator
from accelerate.utils import broadcast, gather_object
from torch import Tensor

from ..console import note, progress_bar
from ..errors import VisionopError
from ..files.runs import Run
from ..hardware import pick_precision
from ..interrupts import deferred_interrupts
from . import checkpoints
from .batches import Batches
from .checkpoints import Position
from .curves import POSITION_KEYS
from .job import Job, Settings
from .randomness import Stream, derive_seed

WARM_UP = 0.05  # Of the budget.
MAX_GRADIENT_NORM = 1.0
MAX_FAILURES_IN_A_ROW = 25  # Above the 16 steps that float16 may need to find its loss scale.
CHORE_SHARE = 0.03  # Saving, and validation under a budget in minutes, each get this much of the time.
SECONDS_BEFORE_CHORES, SECONDS_BETWEEN_SAVES = 10.0, 60


def start_processes(device: torch.device) -> Accelerator:
    """Join the other processes, if `torchrun` started any.

    Accelerate fixes its precision and device for the life of the process. They are kept out of its hands,
    so that one notebook can train several times with different ones.
    """
    several = int(os.environ.get("WORLD_SIZE", "1")) > 1
    return Accelerator(cpu=several and device.type == "cpu", device_placement=False)


@contextmanager
def _lone_values_explained() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if "more than 1 value per channel" not in str(error):
            raise
        raise VisionopError(
            "the network's batch norm has a single value to work with; raise --batch-size or --image-size"
        ) from error


class Trainer:
    def __init__(
        self,
        job: Job,
        settings: Settings,
        run: Run,
        accelerator: Accelerator,
        device: torch.device,
        workers: int | None,
    ) -> None:
        self.job, self.settings, self.run, self.accelerator = job, settings, run, accelerator
        processes = accelerator.num_processes
        self.device = accelerator.device if processes > 1 else device
        batch_size = min(settings.batch_size, len(job.train_set))
        if batch_size < processes:
            raise VisionopError(f"a batch of {batch_size} cannot be shared among {processes} processes")
        self.batches = Batches(
            batch_size, settings.seed, accelerator.process_index, processes, self.device, workers
        )
        self.steps_per_epoch = self.batches.steps_per_epoch(job.train_set)
        epochs, steps = job.default_budget
        self.epochs = settings.epochs or max(epochs, math.ceil(steps / self.steps_per_epoch))
        self.dtype = pick_precision(
            settings.precision if job.half_precision_until else "float32", self.device
        )
        self.model = job.model.to(self.device)
        self.shared_model = accelerator.prepare_model(self.model) if processes > 1 else self.model
        self.optimizer = job.optimizer(job.parameter_groups)
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=self.dtype == torch.float16)
        self.position = Position()

    def restore(self) -> None:
        self.position = checkpoints.restore(self.run, self.model, self.optimizer, self.scaler)
        note(f"Resuming at step {self.position.step}.")

    def fit(self) -> None:
        """Train until the budget is spent. Ctrl-C saves the run and then raises `KeyboardInterrupt`."""
        position = self.position
        note(f"Training on {self.device} in {str(self.dtype).removeprefix('torch.')}.")
        if position.finished:
            self._save()  # A kill may have fallen between the checkpoint and the other files.
            return
        self.shared_model.train()
        started = time.monotonic() - position.seconds
        next_validation = next_save = 0.0 if self.settings.minutes is None else SECONDS_BEFORE_CHORES
        last_save = position.seconds
        with deferred_interrupts() as interrupt, progress_bar() as bar:
            task = bar.add_task("Training", total=1.0)
            for inputs, targets in self.batches.training(self.job.train_set, position.step):
                self._step(inputs, targets)
                position.seconds, stopping = self._agree(time.monotonic() - started, interrupt.is_set())
                position.finished = self._progress() >= 1
                bar.update(task, completed=self._progress())
                epoch_ended = position.step % self.steps_per_epoch == 0
                is_due = position.loss_steps >= self.job.steps_between_validations
                if position.finished or (epoch_ended and is_due and position.seconds >= next_validation):
                    self._record()
                    if self.settings.minutes is not None:
                        next_validation = self._next_turn(started)
                overdue = position.seconds - last_save >= SECONDS_BETWEEN_SAVES
                if (
                    position.finished
                    or stopping
                    or overdue
                    or (epoch_ended and position.seconds >= next_save)
                ):
                    position.seconds, _ = self._agree(time.monotonic() - started)
                    self._save()
                    last_save, next_save = position.seconds, self._next_turn(started)
                if position.finished:
                    return
                if stopping:
                    raise KeyboardInterrupt

    def _progress(self, steps_ahead: float = 0) -> float:
        if self.settings.minutes is not None:
            return self.position.seconds / (60 * self.settings.minutes)
        return (self.position.step + steps_ahead) / (self.epochs * self.steps_per_epoch)

    def _lr(self) -> float:
        """A linear rise, then the job's fall to zero at the end of the budget."""
        progress = min(1.0, self._progress(steps_ahead=0.5))
        peak = self.settings.lr or self.job.lr
        return peak * min(1.0, progress / WARM_UP) * self.job.decay(progress)

    def _step(self, inputs: Tensor, targets: Tensor) -> None:
        position, batches = self.position, self.batches
        torch.manual_seed(derive_seed(batches.seed, Stream.STEP, position.step, batches.rank))
        lr = self._lr()
        for group in self.optimizer.param_groups:
            group["lr"] = lr * group.get("lr_scale", 1.0)
        if self.job.curriculum:
            inputs, targets = self.job.curriculum(inputs, targets, position.step, self._progress())
        buffers = [(buffer, buffer.clone()) for buffer in self.model.buffers()]
        in_half = self.dtype != torch.float32 and self._progress() < self.job.half_precision_until
        with torch.autocast(self.device.type, self.dtype, enabled=in_half), _lone_values_explained():
            outputs = self.shared_model(inputs)
        # Gradients are averaged over processes, whose shares of the batch may differ by one.
        loss = self.job.loss(outputs.float(), targets) * (
            len(inputs) * batches.processes / batches.batch_size
        )
        self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.optimizer)
        norm = torch.nn.utils.clip_grad_norm_(self.model.parameters(), MAX_GRADIENT_NORM, foreach=True)
        mean_loss = self._sum(loss.detach()).item() / batches.processes
        position.step += 1
        if math.isfinite(mean_loss) and norm.isfinite():
            self.optimizer.step()
            position.loss_sum += mean_loss
            position.loss_steps += 1
            position.failures_in_a_row = 0
        else:
            for buffer, before in buffers:  # Batch statistics have already taken in the bad values.
                buffer.copy_(before)
            position.failures_in_a_row += 1
        self.scaler.update()
        self.optimizer.zero_grad()
        if position.failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
            raise checkpoints.diverged(position)

    def _record(self) -> None:
        """Validate, and add a row to the history."""
        position = self.position
        row = dict(
            zip(POSITION_KEYS, (position.step / self.steps_per_epoch, position.step, position.seconds))
        )
        if position.loss_steps:
            row["train_loss"] = position.loss_sum / position.loss_steps
        elif position.finished and not self.scaler.is_enabled():
            raise checkpoints.diverged(position)
        if len(self.job.val_set):
            row |= self._validate()
        if not all(math.isfinite(value) for value in row.values()):
            raise checkpoints.diverged(position)
        position.history.append(row)
        position.loss_sum, position.loss_steps = 0.0, 0
        scores = "  ".join(f"{name} {value:.4f}" for name, value in row.items() if name not in POSITION_KEYS)
        left = position.seconds * max(0.0, 1 / self._progress() - 1)
        note(f"epoch {round(row['epoch'], 1):g}  {scores}  ({int(left // 60)}:{int(left % 60):02} left)")

    @torch.no_grad()
    def _validate(self) -> dict[str, float]:
        """In float32, as the saved model will be used."""
        self.shared_model.eval()
        if self.batches.processes > 1:
            broadcast(list(self.model.buffers()))  # The first process's batch statistics are the saved ones.
        sums = []
        for inputs, targets in self.batches.validation(self.job.val_set):
            outputs = self.model(inputs)
            sums.append(
                (self.job.loss(outputs, targets).item() * len(inputs), self.job.tally(outputs, targets).cpu())
            )
        self.shared_model.train()
        losses, tallies = zip(*gather_object(sums))
        return {"val_loss": sum(losses) / len(self.job.val_set)} | self.job.summarise(
            torch.stack(tallies).sum(0)
        )

    def _save(self) -> None:
        if self.accelerator.is_main_process:
            checkpoints.save(self.run, self.model, self.optimizer, self.scaler, self.position)

    def _next_turn(self, started: float) -> float:
        """When the chore begun at `position.seconds` may next run, to keep to its share of the time."""
        now, _ = self._agree(time.monotonic() - started)
        return now + (now - self.position.seconds) / CHORE_SHARE

    def _agree(self, seconds: float, stopping: bool = False) -> tuple[float, bool]:
        """One clock and one decision to stop for all processes, which must take the same branches."""
        if self.batches.processes == 1:
            return seconds, stopping
        total = self._sum(torch.tensor([seconds, stopping], device=self.device)).tolist()
        return total[0] / self.batches.processes, total[1] > 0

    def _sum(self, value: Tensor) -> Tensor:
        return self.accelerator.reduce(value, "sum") if self.batches.processes > 1 else value
