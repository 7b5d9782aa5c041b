env: {id: brax/ant, n_envs: 64}
algorithm:
  name: sac
  gamma: 0.98
  n_steps: 3
  gradient_steps: 8
  tau: 0.01
  batch_size: 256
  learning_starts: 5000
network: {hidden: [128, 128]}
score: {info: forward, reduce: sum}
train: {steps: 5e6}
