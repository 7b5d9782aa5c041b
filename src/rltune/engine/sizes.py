"""How large a learner is and roughly how fast, worked out without building it."""

from itertools import pairwise

from rltune.config.experiment import Config
from rltune.envs.task import Task
from rltune.networks.layers import Width

_SHARED_CAPACITY = 256  # steps; all shorter rollouts share one program
_SHARED_BYTES = 2**20  # as long as the padding stays this small
_FLOPS = 45e9  # what one core sustains on these small matrix products
_HOST_LOOP_SECONDS = 1.2e-5  # per step of a Python environment


def rollout_capacity(config: Config, task: Task) -> int:
    """`n_steps` rounded up to a size that many learners share."""
    shared = min(_SHARED_CAPACITY, _SHARED_BYTES // _row_bytes(config, task))
    return max(1 << (config.algorithm.n_steps - 1).bit_length(), 1 << shared.bit_length() >> 1)


def parameter_count(config: Config, task: Task) -> int:
    network = config.network
    hidden = [*network.hidden, *filter(None, [network.latent]), *network.head_hidden]
    padded = [Width.bucket(size).padded for size in hidden]
    widths = [task.spaces.observations.width, *padded, task.spaces.actions.width]
    return sum(a * b + b for a, b in pairwise(widths)) * (1 if network.shared else 2)


def checkpoint_bytes(config: Config, task: Task) -> int:
    return 2 * 3 * 4 * parameter_count(config, task) + 20_000  # last and best, with Adam's moments


def learner_bytes(config: Config, task: Task) -> int:
    rollout = rollout_capacity(config, task) * _row_bytes(config, task)
    return 3 * rollout + 3 * checkpoint_bytes(config, task)


def seconds_per_step(config: Config, task: Task) -> float:
    """Of one learner on one core, evaluation aside."""
    flop = parameter_count(config, task) * (6 * config.algorithm.passes() + 3)
    return flop / _FLOPS + task.step_seconds + _HOST_LOOP_SECONDS * (task.backend == "python")


def _row_bytes(config: Config, task: Task) -> int:
    floats = 2 * task.spaces.observations.width + task.spaces.actions.width + len(task.terms) + 6
    return 4 * floats * config.env.n_envs
