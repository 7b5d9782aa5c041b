env: {id: Acrobot-v1}
algorithm:
  name: dqn
  learning_rate: {start: 1e-3, end: 0}
  n_steps: 3
  gradient_steps: 4
  buffer_size: 2e4
train: {steps: 1e5, stop_at: -90}
eval: {every: 2500}
