env: {id: Pendulum-v1}
algorithm:
  learning_rate: {start: 3e-3, end: 0}
  n_epochs: 3
  gae_lambda: 0.83
  clip_range: 0.16
  ent_coef: 3e-4
train: {steps: 5e5, stop_at: -200}
eval: {every: 10240}
