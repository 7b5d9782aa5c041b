env: {id: MountainCarContinuous-v0, n_envs: 4}
algorithm:
  name: td3
  gamma: 0.999
  n_steps: 5
  gradient_steps: 2
  tau: 0.02
  learning_starts: 4000
  noise_correlation: 0.97
  noise_std: 0.5
train: {steps: 5e4, stop_at: 90}
eval: {every: 2500}
