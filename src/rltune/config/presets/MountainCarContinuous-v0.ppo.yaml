env: {id: MountainCarContinuous-v0, n_envs: 4}
algorithm:
  name: ppo
  n_epochs: 10
  gamma: 0.999
  log_std_init: -0.5
  noise_correlation: 0.97
train: {steps: 2e4, stop_at: 90}
eval: {every: 1024}
