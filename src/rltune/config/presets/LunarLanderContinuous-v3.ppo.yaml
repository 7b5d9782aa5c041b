env: {id: LunarLanderContinuous-v3}
algorithm:
  learning_rate: {start: 3e-3, end: 0}
  n_steps: 128
  batch_size: 256
  gamma: 0.997
  gae_lambda: 0.96
train: {steps: 1e6, stop_at: 200}
eval: {every: 20480}
