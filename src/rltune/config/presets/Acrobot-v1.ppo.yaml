env: {id: Acrobot-v1}
algorithm:
  learning_rate: {start: 3e-3, end: 0}
  n_steps: 32
train: {steps: 5e5, stop_at: -90}
eval: {every: 10240}
