env: {id: Pong-v5, n_envs: 16}
algorithm:
  learning_rate: {start: 1.5e-3, end: 0}
  n_steps: 32
  n_epochs: 2
  gamma: 0.98
  gae_lambda: 0.9
  ent_coef: 0.01
network: {encoder: cnn, channels: [16, 32], kernels: [8, 4], strides: [4, 2], hidden: [128], shared: true}
train: {steps: 5e6, stop_at: 18}
eval: {every: 1e5, episodes: 4, test_episodes: 16}
