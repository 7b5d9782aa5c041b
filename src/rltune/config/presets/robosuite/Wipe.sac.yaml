env:
  id: robosuite/Wipe
  n_envs: 2
  kwargs: {task_config: {ee_accel_penalty: 1}}  # so that the term has a size to weigh
algorithm: {name: sac, gradient_steps: -1, n_steps: 3}
network: {hidden: [128, 128]}
reward: {weights: {acceleration: 0}}
score: {info: wiped}
train: {steps: 1.25e6}
eval: {episodes: 4, test_episodes: 20}
