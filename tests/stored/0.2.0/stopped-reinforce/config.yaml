---
version: 1
seed: 0
env:
  id: CartPole-v1
  kwargs: {}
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
  name: reinforce
  n_steps: 64
  learning_rate: 0.005
  gamma: 0.99
  max_grad_norm: 0.5
  noise_correlation: 0.0
  normalize_observations: true
  ent_coef: 0.0
  log_std_init: 0.0
  normalize_advantage: true
  join_rollouts: false
  batch_size: null
  n_epochs: 1
  returns: reward_to_go
  baseline: true
network:
  encoder: mlp
  hidden:
  - 8
  critic_hidden: null
  latent: null
  head_hidden: []
  activation: tanh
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
  steps: 3072
  budget: null
  stop_at: null
  seeds: 1
  changes: []
  init_from: null
  imitate: null
  env: {}
eval:
  every: 1024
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
