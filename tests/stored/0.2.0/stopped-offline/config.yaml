---
version: 1
seed: 0
env:
  id: CartPole-v1
  kwargs: {}
  reset_options: null
  folder: null
  n_envs: 1
  backend: auto
  wrappers: []
  max_episode_steps: null
  max_instances: null
  reuse_instances: null
  step_timeout: 300.0
  retry_for: 70.0
  legacy_wrappers: false
algorithm:
  name: cqn
  n_steps: 1
  learning_rate: 0.001
  batch_size: 128
  max_grad_norm: 10.0
  normalize_observations: true
  conservatism: 1.0
  gamma: 0.99
  tau: 0.005
  normalize_rewards: true
  double: true
  dueling: false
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
dataset:
  path: /tmp/rltune-0.2.0/recorded.hdf5
  minari: null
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
