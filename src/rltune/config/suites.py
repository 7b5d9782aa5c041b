"""Named sets of environments, for each algorithm, with the steps that a run on each one gets."""

_ATARI = 10_000_000

SUITES: dict[str, dict[str, dict[str, int]]] = {
    # The subsets in ARLBench's documentation of October 2025.
    "arlbench": {
        "ppo": {
            "LunarLander-v3": 1_000_000,
            "brax/humanoid": 50_000_000,
            "ALE/BattleZone-v5": _ATARI,
            "ALE/Phoenix-v5": _ATARI,
            "MiniGrid-Empty-Random-5x5-v0": 100_000,
        },
        "dqn": {
            "Acrobot-v1": 100_000,
            "MiniGrid-Empty-Random-5x5-v0": 100_000,
            "ALE/BattleZone-v5": _ATARI,
            "ALE/DoubleDunk-v5": _ATARI,
            "MiniGrid-FourRooms-v0": 1_000_000,
        },
        "sac": {
            "BipedalWalker-v3": 500_000,
            "brax/humanoid": 5_000_000,
            "brax/halfcheetah": 5_000_000,
            "MountainCarContinuous-v0": 50_000,
        },
    },
    # Chosen by `subset` among the compiled twins: see benchmarks/quick_suite.py.
    "quick": {
        "ppo": dict.fromkeys(("CartPole-v1", "MountainCar-v0", "LunarLanderContinuous-v3"), 50_000),
        "dqn": dict.fromkeys(("CartPole-v1", "LunarLander-v3"), 20_000),
        "sac": dict.fromkeys(("Pendulum-v1", "LunarLanderContinuous-v3"), 6000),
    },
}
