env: {id: Acrobot-v1}
algorithm:
  learning_rate: {start: 3e-3, end: 0}
  n_steps: 32
  batch_size: 512
  gae_lambda: 0.98333
  gamma: 0.996667
  n_epochs: 1
train: {steps: 5e5, stop_at: -90}
eval: {every: 10240}
