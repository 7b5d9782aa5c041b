"""rejax on the reference work. Answers each line it reads with steps per second."""

import sys
import time

import jax
from rejax import PPO

learners, steps = map(int, sys.argv[1:])
algorithm = PPO.create(
    env="CartPole-v1",
    num_envs=16,
    num_steps=128,
    num_minibatches=16,
    num_epochs=4,
    learning_rate=3e-4,
    max_grad_norm=0.5,
    ent_coef=0.0,
    total_timesteps=steps,
    eval_freq=steps,
    skip_initial_evaluation=True,
    agent_kwargs={"activation": "tanh", "hidden_layer_sizes": (64, 64)},
).replace(eval_callback=lambda *_: 0.0)
keys = jax.random.split(jax.random.PRNGKey(0), learners)
train, argument = (jax.vmap(algorithm.train), keys) if learners > 1 else (algorithm.train, keys[0])
program = jax.jit(train).lower(argument).compile()
print(jax.__version__, flush=True)
for _ in sys.stdin:
    started = time.perf_counter()
    jax.block_until_ready(program(argument))
    print(learners * steps / (time.perf_counter() - started), flush=True)
