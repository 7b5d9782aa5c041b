"""Decides whether an environment runs compiled or in Python, and describes it."""

from inspect import signature

from rltune.envs.recipe import Recipe
from rltune.envs.task import Task
from rltune.envs.twins import TWINS, make_twin, twin_class
from rltune.errors import InputError, ProcessLost
from rltune.processes import Child


def describe(recipe: Recipe) -> Task:
    if recipe.env.backend == "python":
        return _probe(recipe, "env.backend asks for it")
    obstacle = _obstacle_to_twin(recipe)
    if obstacle and recipe.env.backend == "compiled":
        raise InputError(f"env.backend: 'compiled' is not possible: {obstacle}. Use auto.")
    if obstacle:
        return _probe(recipe, obstacle)
    twin = make_twin(recipe.env)
    cap = recipe.env.max_episode_steps or twin.max_episode_steps
    return Task(
        recipe,
        "compiled",
        "a twin of Gymnasium's",
        twin.spaces,
        twin.terms,
        episode_cap=cap,
        episode_length=cap,
        step_seconds=twin.step_seconds,
        threshold=twin.threshold,
    )


def _obstacle_to_twin(recipe: Recipe) -> str | None:
    env = recipe.env
    if recipe.factory is not None or env.id not in TWINS:
        return "it has no compiled twin"
    if env.wrappers:
        return "the twin does not reproduce wrappers"
    if recipe.score.function:
        return "score.function needs the real episodes"
    if recipe.term_keys:
        return "reward.terms reads the real environment's info"
    if recipe.score.info not in (None, *twin_class(env.id).info_keys):
        return f"the twin does not report {recipe.score.info!r}"
    parameters = signature(twin_class(env.id)).parameters
    for name, value in env.kwargs.items():
        if name not in parameters or not isinstance(value, int | float):
            return f"the twin does not reproduce {name}={value!r}"
    return None


def _probe(recipe: Recipe, reason: str) -> Task:
    child = Child(_load_probe, recipe, hang_after=recipe.env.step_timeout)
    try:
        task: Task = child.call("describe", reason)
    except ProcessLost as error:
        first, *stack = str(error).splitlines()
        where = f" at {stack[0].strip()}" if stack else ""
        raise InputError(
            f"env.id: while trying {recipe.env.id}, {first}{where}. "
            "Fix the environment, or raise env.step_timeout if it is only slow."
        ) from None
    finally:
        child.close()
    return task


def _load_probe(recipe: Recipe) -> object:
    from rltune.envs.probe import Probe  # only the child needs Gymnasium

    return Probe(recipe)
