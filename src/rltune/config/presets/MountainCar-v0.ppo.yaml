env: {id: MountainCar-v0}
algorithm:
  learning_rate: 3e-3
  n_steps: 128
  n_epochs: 2
  gamma: 0.997
  gae_lambda: 0.87
  clip_range: 0.32
  ent_coef: 0.02
train: {steps: 1e6, stop_at: -110}
eval: {every: 20480}
