---
version: 1
seed: 0
env:
  id: Bandit-v0
  kwargs:
    table: /tmp/rltune-0.2.0/wines.csv
    as_written: false
  reset_options: null
  folder: null
  n_envs: 4
  backend: auto
  wrappers: []
  max_episode_steps: null
  max_instances: null
  reuse_instances: null
  step_timeout: 300.0
  retry_for: 70.0
  legacy_wrappers: false
algorithm:
  name: neural_ucb
  n_steps: 1
  learning_rate: 0.001
  batch_size: 64
  max_grad_norm: null
  normalize_observations: true
  train_freq: 1
  gradient_steps: 2.0
  buffer_size: 100000
  learning_starts: 0
  exploration: 1.0
  ridge: 1.0
  weight_decay: 0.000625
  best_reward: 1.0
network:
  encoder: mlp
  hidden:
  - 8
  critic_hidden: null
  latent: null
  head_hidden: []
  activation: relu
  layer_norm: false
  head_activation: null
  head_layer_norm: null
  output_vanish: null
  init: orthogonal
  shared: false
dataset: null
reward:
  weights: {}
  offsets: {}
  terms: {}
  total: null
  scale: 1.0
score: return
constraints: []
baseline: null
train:
  steps: 384
  budget: null
  stop_at: null
  seeds: 1
  changes: []
  init_from: null
  imitate: null
  env: {}
eval:
  every: 128
  after: 0
  episodes: 4
  test_episodes: 8
  max_episode_steps: null
  kwargs: {}
  test_kwargs: {}
  deterministic: true
search:
  goal: score
  method: bayes
  budget: 5m
  mode: null
  space: null
  initial: []
  warm_start: null
  priors: null
  choose: null
  eager: null
  fidelity:
    min: null
    max: null
    eta: 3
  seeds: null
  finalists: null
  validation_seeds: null
  test_seeds: null
  max_trials: null
  window: null
  variance_penalty: 0.0
  seed_penalty: 0.0
population: null
supervisor: null
sweep: null
benchmark: null
cluster: null
track: null
