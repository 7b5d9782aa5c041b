env: {id: CartPole-v1}
algorithm:
  name: dqn
  learning_rate: {start: 1e-3, end: 0}
  n_steps: 3
  gradient_steps: 4
  buffer_size: 2e4
  normalize_rewards: false
reward: {scale: 0.1}
train: {steps: 5e4, stop_at: 475}
eval: {every: 1000}
