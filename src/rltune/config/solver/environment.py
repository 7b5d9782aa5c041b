"""A variant's environment: its arguments, its preprocessing and its wrappers."""

from typing import Any

from rltune.config.fields import Steps
from rltune.config.foreign import REQUIRED, Block, frame_stacking
from rltune.config.overrides import lookup

_HOME = "rltune.envs.wrappers"
# Their id: ours, and whether it only shapes the reward, so that evaluation leaves it out.
_WRAPPERS = {
    "CartPoleV1_RewardShaper": ("CartPoleShaper", True),
    "MountainCarV0_RewardShaper": ("MountainCarShaper", True),
    "MountainCarV0_StateCountBonus": ("CountBonus", True),
    "DiscreteEncoder": ("DiscreteEncoder", False),
    "DiscreteActionSpaceRemapperWrapper": ("ChosenActions", False),
}


def read_environment(block: Block) -> None:
    env = block.put("env_id", "env.id", REQUIRED, str)
    block.put("max_episode_steps", "env.max_episode_steps")
    kwargs, atari = block.get("env_kwargs", {}, dict[str, Any]), env.startswith("ALE/")
    kinds = ("rgb", "ram") if atari else ("vector",)
    block.only("obs_type", *kinds, fix=f"rltune reads this environment as {' or '.join(kinds)}.")
    wrappers = [_wrapper(block, entry) for entry in block.get("env_wrappers", [], list[Any])]
    if valid := lookup(block.get("spec"), "action_space.valid"):
        wrappers.insert(0, {"id": f"{_HOME}:ChosenActions", "kwargs": {"mapping": valid}})
        kwargs = {"full_action_space": True, **kwargs} if atari else kwargs
    if atari and block.get("obs_type") != "ram":
        kwargs = _atari_pixels(block) | kwargs
    else:
        kwargs = {"obs_type": "ram", **kwargs} if atari else kwargs
        if (frames := block.get("frame_stack", 1, Steps)) > 1:
            wrappers.append(frame_stacking(frames))
        for key in ("frame_skip", "grayscale_obs", "resize_obs"):
            block.only(key, False, *[1] * (key == "frame_skip"), fix="It is for Atari's pixels.")
    block.out.put("env.kwargs", kwargs, block.name("env_kwargs"))
    block.out.put("env.wrappers", wrappers, block.name("env_wrappers"))


def _atari_pixels(block: Block) -> dict[str, Any]:
    size = block.get("resize_obs", True)
    height, width = (84, 84) if size is True else block.get("resize_obs", kind=tuple[Steps, Steps])
    return {
        "stack_num": block.get("frame_stack", 4, Steps),
        "frameskip": block.get("frame_skip", 4, Steps),
        "grayscale": block.get("grayscale_obs", True, bool),
        "img_height": height,
        "img_width": width,
    }


def _wrapper(block: Block, entry: Any) -> dict[str, Any]:
    name = entry.get("id") if isinstance(entry, dict) else entry
    if not isinstance(entry, dict) or not isinstance(name, str) or name not in _WRAPPERS:
        block.invalid(
            "env_wrappers", name, f"rltune has {', '.join(_WRAPPERS)}, each written {{id: NAME}}"
        )
    ours, shapes = _WRAPPERS[name]
    kwargs = {key: value for key, value in entry.items() if key != "id"}
    return {"id": f"{_HOME}:{ours}", "kwargs": kwargs, "train_only": shapes}
