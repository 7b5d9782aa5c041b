# rltune train examples/hidden_velocity.yaml
env:
  id: CartPole-v1
  wrappers: [{id: ./hidden_velocity.py:positions_only}]
algorithm:
  learning_rate: {start: 2e-3, end: 0}
  gamma: 0.98
network: {encoder: lstm}
train: {steps: 5e5, stop_at: 475}
eval: {every: 10240}
