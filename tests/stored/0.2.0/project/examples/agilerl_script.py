"""MF-PBT through AgileRL's Python interface: python examples/agilerl_script.py"""

import gymnasium

from rltune.compat.agilerl import (
    PPO,
    HyperparameterConfig,
    MultiFrequencySelection,
    Mutations,
    RLParameter,
    make_vect_envs,
    train_on_policy,
)

NAME, SIZE = "CartPole-v1", 8

vector = make_vect_envs(NAME, num_envs=16)
founders = PPO.population(
    size=SIZE,
    observation_space=vector.single_observation_space,
    action_space=vector.single_action_space,
    num_envs=vector.num_envs,
    lr=1e-3,
    batch_size=128,
    learn_step=1024,
    hp_config=HyperparameterConfig(lr=RLParameter(min=1e-4, max=1e-2)),
)
agents, fitnesses = train_on_policy(
    env=vector,
    env_name=NAME,
    algo="PPO",
    pop=founders,
    max_steps=40_960,
    evo_steps=4096,
    selection_strategy=MultiFrequencySelection(SIZE, evolution_frequency_ratios=[1, 3]),
    mutation=Mutations(
        no_mutation=0.4,
        architecture=0.1,
        new_layer_prob=0.2,
        parameters=0.2,
        activation=0,
        rl_hp=0.3,
        rand_seed=1,
    ),
    save_elite=True,
    elite_path="elite.pt",
)

elite, env = PPO.load("elite.pt"), gymnasium.make(NAME)
(observation, _), score, over = env.reset(seed=0), 0.0, False
while not over:
    action, *_ = elite.get_action(observation, deterministic=True)
    observation, reward, terminated, truncated, _ = env.step(action.squeeze())
    score, over = score + reward, terminated or truncated
print(f"The elite balanced for {score:.0f} steps.")
