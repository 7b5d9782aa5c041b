env: {id: Pendulum-v1, n_envs: 4}
algorithm:
  name: sac
  learning_rate: 2e-3
  gamma: 0.98
  gradient_steps: 2
  tau: 0.02
train: {steps: 2e4, stop_at: -200}
eval: {every: 1000}
