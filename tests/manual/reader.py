"""A reader of the manual: the files that its programs take for granted, and running each kind."""

import os
import re
import shlex
import shutil
import subprocess
import tomllib
from pathlib import Path
from unittest.mock import patch

import rltune
from rltune.config.yaml import parse_yaml, to_yaml
from rltune.plugins import load
from tests import landscapes
from tests.manual import services
from tests.support import EXAMPLES, RLTUNE, invoke, own

ROOT, STORED = EXAMPLES.parent, Path(__file__).parents[1] / "stored" / "0.1.0"
FILES = {
    "my.yaml": "env: {id: CartPole-v1}\n",
    "hyperparams/sac.yml": "Pendulum-v1: {n_timesteps: 20000, policy: MlpPolicy}\n",
    "my_env.py": Path(own("").rstrip(":")).read_text() + "MyEnv, Curriculum = Match, gym.Wrapper\n",
}
# What stands for a synopsis's placeholders. The first that matches counts.
PLACEHOLDERS = {
    "benchmark FILE": "benchmark examples/benchmark.yaml",
    "prune$": "prune --older-than 30d --yes",  # it needs one of its options
    r"explain RUN": "explain sweep",
    r"FILE\.\.\. --size K": "a.csv b.csv c.csv --size 2",
    r"NAME:KEY=VALUE,\.\.\.": "myopic:algorithm.gamma=0.9",
    r"RUN\.\.\.": "tune population",
    "RUN": "tune",
    "CONFIG|ENV:ppo": "CartPole-v1:ppo",
}
NEED_NO_ARGUMENTS = "runs", "schema", "report", "ui", "mcp"


def furnish(examples):
    """Fills the working directory."""
    shutil.copytree(examples, "examples")
    shutil.copytree(examples / "environments", "config/environments")
    for name, text in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    for file in ("project/wines.csv", "population/schedule.yaml"):
        shutil.copy(STORED / file, ".")
    for seed, name in enumerate(("a.csv", "b.csv", "c.csv")):
        landscapes.written(name, landscapes.rows_of(configs=20, seed=seed))
    bars = (
        f"{1_600_000_000 + 86_400 * day},100,104,96,{100 + day * 7 % 5 - 2}" for day in range(3000)
    )
    Path("prices.csv").write_text("\n".join(["Date,Open,High,Low,Close", *bars]))


def as_command(synopsis):
    """Without its optional parts, and with its placeholders filled. None for a command's name."""
    line = re.sub(r" \[[^]]*\]|\\?\|\w+", "", synopsis)
    for placeholder, value in PLACEHOLDERS.items():
        line = re.sub(placeholder, value, line)
    _, name, *arguments = line.split()
    return line if arguments or name.startswith("-") or name in NEED_NO_ARGUMENTS else None


def run_command(line):
    """Of a reader who has made some runs."""
    for name in ("tune", "population", "sweep"):
        if name in line.split()[2:] or name == "tune":
            shutil.copytree(STORED / name, Path(os.environ["RLTUNE_RUNS"], name))
    run_shell(line)


@patch.dict(os.environ)  # what a block exports ends with it
def run_shell(text):
    if served := re.match(r"llama-server .* --port (\d+) .*&\n", text):
        with services.language_model() as port:
            run_shell(text[served.end() :].replace(f":{served[1]}/", f":{port}/"))
        return
    for line in text.replace("\\\n", " ").splitlines():
        match shlex.split(line, comments=True):
            case ["rltune", *arguments]:
                run_rltune(arguments)
            case ["pip", "install", wanted]:  # which test_installs.py does
                extras = "".join(re.findall(r"\[.*\]", wanted))
                project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
                assert set(re.findall(r"\w+", extras)) <= set(project["optional-dependencies"])
            case ["make", target]:  # the commands in its recipe are programs of their own
                assert f"\n{target}:" in (ROOT / "Makefile").read_text()
            case ["export", assignment]:
                name, value = assignment.split("=", 1)
                os.environ[name] = value
            case [] | ["source", ".venv/bin/activate"]:
                pass
            case _:
                raise AssertionError(f"the tests do not know how to run: {line}")


def run_rltune(arguments):
    if arguments[0] == "ui":
        services.browse(arguments)
    elif arguments[0] == "mcp":
        services.ask_as_an_agent(arguments)
    elif any(word.startswith("ray://") for word in arguments):
        services.search_on_ray(arguments)
    elif arguments == ["--install-completion"]:  # Typer looks for a shell among its parents
        finished = command_in_bash(arguments)
        assert "completion installed" in finished.stdout, finished.stderr
    else:
        finished = invoke(*arguments)
        assert finished.returncode == 0, (arguments, finished.stderr)
        if "--out" in arguments:
            assert Path(arguments[arguments.index("--out") + 1]).stat().st_size


def command_in_bash(arguments):
    script = f"{shlex.join([*RLTUNE, *arguments])}; exit $?"
    home = os.environ | {"HOME": str(Path.cwd())}
    return subprocess.run(["bash", "-c", script], env=home, capture_output=True, text=True)


def run_config(text):
    """A fragment goes into a config whose environment has the reward terms that it names."""
    terms = {"distance": "LunarLander-v3", "angle": "Pendulum-v1"}
    env = next((env for term, env in terms.items() if term in text), "CartPole-v1")
    data = parse_yaml(text, "the block")
    Path("block.yaml").write_text(text if "env" in data else to_yaml({"env": {"id": env}}) + text)
    run_rltune(["tune" if "search" in data else "train", "block.yaml"])


def run_python(text):
    if "cartpole.onnx" in text:
        rltune.export(STORED / "train", out="cartpole.onnx")
    if "tank.onnx" in text:
        rltune.export(rltune.train("examples/tank.yaml"), out="tank.onnx")
    given = {"observation": [0.0], "info": {}, "error": 0, "cost": 0}
    exec(text, {"__name__": "__main__", "MyEnv": load("./my_env.py:MyEnv", ""), **given})


RUNNERS = {"sh": run_shell, "command": run_command, "yaml": run_config, "python": run_python}
