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
  name: ppo
  n_steps: 32
  use_sde: false
  sde_sample_freq: -1
  use_expln: false
  learning_rate: 0.01
  gamma: 0.9691
  max_grad_norm: 0.5
  noise_correlation: 0.0
  normalize_observations: true
  ent_coef: 0.0
  log_std_init: 0.0
  normalize_advantage: true
  batch_size: 128
  n_epochs: 4
  gae_lambda: 0.95
  normalize_rewards: true
  doodat: false
  doodat_step: 0.6
  doodat_perturbation: 0.7
  bmg: false
  bmg_step: 0.3
  bmg_further_steps: 0
  value_lr: null
  clip_range: 0.2
  clip_range_vf: null
  vf_coef: 0.5
  target_kl: null
  sequence_length: 16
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
  budget: '98304'
  mode: null
  space:
    algorithm.gamma:
      low: 0.9
      high: 0.99
    algorithm.n_epochs:
      choices:
      - 2
      - 4
    algorithm.learning_rate:
      choices:
      - 0.01
  initial: []
  warm_start: null
  priors: null
  choose:
  - memory
  - noise
  - decay
  eager: true
  fidelity:
    min: null
    max: null
    eta: 3
  seeds: null
  finalists: 1
  validation_seeds: 1
  test_seeds: 3
  max_trials: 3
  window: 8
  variance_penalty: 0.0
  seed_penalty: 0.0
population: null
supervisor: null
sweep: null
benchmark: null
cluster: null
track: null
