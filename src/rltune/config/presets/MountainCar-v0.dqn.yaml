env: {id: MountainCar-v0}
algorithm:
  name: dqn
  learning_rate: {start: 1e-3, end: 0}
  n_steps: 3
  gradient_steps: 4
  buffer_size: 2e4
  learning_starts: 5000
  exploration_fraction: 0.2
  noise_correlation: 0.95
train: {steps: 1.2e5, stop_at: -110}
eval: {every: 2500}
