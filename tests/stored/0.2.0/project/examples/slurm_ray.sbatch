#!/bin/bash
# One run over all the nodes of an allocation. From an activated environment:
#   sbatch examples/slurm_ray.sbatch tune LunarLander-v3:ppo --budget 30m
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --time=1:00:00
#SBATCH --signal=B:TERM@120
set -euo pipefail

# Ray asks cloud metadata addresses unless its home has this file. Its token lives there too, so the
# folder must be one that all nodes see.
ray_home=$(mktemp -d "$PWD/.ray-XXXXXX")
trap 'rm -r "$ray_home"' EXIT
echo '{}' > "$ray_home/ray_bootstrap_config.yaml"
export RLTUNE_HOME=$HOME RLTUNE_CACHE=${RLTUNE_CACHE:-$HOME/.cache/rltune} HOME=$ray_home
export RAY_USAGE_STATS_ENABLED=0 RAY_AUTH_MODE=token
ray get-auth-token --generate > /dev/null

mapfile -t nodes < <(scontrol show hostnames)
port=$((20000 + SLURM_JOB_ID % 10000))
export RAY_ADDRESS=$(getent ahostsv4 "${nodes[0]}" | awk 'NR == 1 {print $1}'):$port
start() {
  srun --nodes=1 --ntasks=1 --cpus-per-task="$SLURM_CPUS_PER_TASK" --nodelist="$1" \
    ray start --block --num-cpus="$SLURM_CPUS_PER_TASK" "${@:2}" &
}
start "${nodes[0]}" --head --port="$port" --node-ip-address="${RAY_ADDRESS%:*}" --include-dashboard=false
until ray health-check --address="$RAY_ADDRESS" 2> /dev/null; do sleep 1; done
for node in "${nodes[@]:1}"; do start "$node" --address="$RAY_ADDRESS"; done

# A search plans for the cores that are there when it starts.
python -c "
import ray, time
ray.init()
while len(ray.nodes()) < ${#nodes[@]}: time.sleep(1)"

rltune "$@" --cluster ray &
run=$!
trap 'kill -TERM $run; wait $run' TERM  # it saves, and `rltune resume` goes on from there
wait $run
