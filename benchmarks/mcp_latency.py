"""How long the MCP server's tools take, through the official client, with 1,000 runs stored."""

import asyncio
import shutil
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from harness import print_table, rltune
from mcp import Client, StdioServerParameters

RUNS, CALLS, ENV = 1000, 5, "CartPole-v1"


def calls(ids: list[str]) -> dict[str, dict]:
    run, score = {"run_id": ids[0]}, "val/roll/ep_rew/mean"
    per_run = (
        "get_run_info",
        "get_run_metrics",
        "get_run_logs",
        "get_training_status",
        "health_check",
    )
    return {
        "list_environments": {},
        "list_variants": {"env_id": ENV},
        "get_config": {"env_id": ENV, "variant": "ppo"},
        "list_runs": {},
        "get_best_run": {"env_id": ENV},
        "compare_runs": {"run_ids": ids},
        **dict.fromkeys((*per_run, "list_available_metrics", "list_checkpoints"), run),
        "plot_run_metric": run | {"metric_names": [score]},
        "plot_compare_runs": {"run_ids": ids, "metric": score},
        "start_training": {"config_id": f"{ENV}:ppo", "max_env_steps": 1},
    }


async def main(folder: Path) -> None:
    source = rltune("train", f"{ENV}:ppo", settings={"train.stop_at": None})["run_dir"]
    for index in range(RUNS):
        shutil.copytree(
            source, folder / f"run-{index}", ignore=shutil.ignore_patterns("*.safetensors")
        )
    line, rows, started = ["-m", "rltune", "mcp", "--runs-dir", str(folder)], [], []
    async with Client(StdioServerParameters(command=sys.executable, args=line)) as client:
        await client.list_tools()
        for name, arguments in calls([f"run-{index}" for index in range(5)]).items():
            times = []
            for _ in range(CALLS):
                before = time.perf_counter()
                result = await client.call_tool(name, arguments)
                times.append(1000 * (time.perf_counter() - before))
                assert not result.is_error, result.content
                started += [result.structured_content["run_id"]] if name == "start_training" else []
            rows.append([name, round(median(times)), round(max(times))])
        for run_id in started:
            await client.call_tool("wait_for_training_completion", {"run_id": run_id})
    print_table(["Tool", "Median ms", "Slowest"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(main(Path(temporary)))
