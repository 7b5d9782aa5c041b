env: {id: CartPole-v1}
algorithm:
  learning_rate: {start: 3e-3, end: 0}
  n_steps: 32
  gae_lambda: 0.98
train: {steps: 1e5, stop_at: 475}
eval: {every: 2048}
