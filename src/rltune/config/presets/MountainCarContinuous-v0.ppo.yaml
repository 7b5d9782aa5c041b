env: {id: MountainCarContinuous-v0}
algorithm:
  learning_rate: 9e-4
  batch_size: 512
  n_epochs: 2
  gamma: 0.987
  clip_range: 0.18
train: {steps: 3e5, stop_at: 90}
eval: {every: 10240}
