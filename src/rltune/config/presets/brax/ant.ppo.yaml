env: {id: brax/ant, n_envs: 128}
algorithm:
  learning_rate: {start: 1e-3, end: 0}
  n_steps: 32
  batch_size: 512
  gamma: 0.97
  log_std_init: -0.7
train: {steps: 5e6}
