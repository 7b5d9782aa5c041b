env: {id: LunarLanderContinuous-v3}
algorithm:
  name: td3
  learning_rate: 5e-4
  value_lr: 2e-3
  n_steps: 5
  gradient_steps: 2
  tau: 0.02
  buffer_size: 1e5
  learning_starts: 1e4
  noise_correlation: 0.7
  noise_std: 0.4
train: {steps: 3e5, stop_at: 200}
eval: {every: 10000}
