env: {id: Pendulum-v1}
algorithm:
  name: ppo
  learning_rate: {start: 3e-3, end: 0}
  n_epochs: 10
  gamma: 0.95
  gae_lambda: 0.9
train: {steps: 1e5, stop_at: -200}
eval: {every: 4096}
