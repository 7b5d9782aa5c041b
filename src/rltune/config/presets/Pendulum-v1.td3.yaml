env: {id: Pendulum-v1, n_envs: 4}
algorithm:
  name: td3
  learning_rate: 2e-3
  gamma: 0.98
  n_steps: 3
  gradient_steps: 2
  tau: 0.02
train: {steps: 2e4, stop_at: -200}
eval: {every: 1000}
