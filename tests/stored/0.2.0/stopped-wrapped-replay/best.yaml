---
version: 1
seed: 0
env:
  id: /tmp/rltune-0.2.0/plant.py:Valve
  kwargs: {}
  reset_options: null
  folder: null
  n_envs: 4
  backend: auto
  wrappers:
  - id: /tmp/rltune-0.2.0/plant.py:Bonus
    kwargs: {}
    train_only: false
  max_episode_steps: null
  max_instances: null
  reuse_instances: null
  step_timeout: 300.0
  retry_for: 70.0
  legacy_wrappers: false
algorithm:
  name: dqn
  n_steps: 1
  exploration_initial_eps: 1.0
  exploration_final_eps: 0.05
  exploration_fraction: 0.1
  exploration_schedule: linear
  learning_rate: 0.001
  batch_size: 128
  max_grad_norm: 10.0
  normalize_observations: true
  train_freq: 1
  gradient_steps: 2.0
  buffer_size: 1024
  learning_starts: 128
  gamma: 0.99
  tau: 1.0
  noise_correlation: 0.0
  normalize_rewards: true
  prioritized_replay: true
  prioritized_replay_alpha: 0.6
  prioritized_replay_beta: 0.4
  prioritized_replay_eps: 1.0e-06
  hindsight: false
  n_sampled_goal: 4
  goal_selection_strategy: future
  target_update_interval: 500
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
dataset: null
reward:
  weights:
    wear: 2.0
  offsets: {}
  terms: {}
  total: null
  scale: 1.0
score: return
constraints: []
baseline: null
train:
  steps: 768
  budget: null
  stop_at: null
  seeds: 1
  changes: []
  init_from: null
  imitate: null
  env: {}
eval:
  every: 256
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
