# In gymnasium-solver's format:
# rltune tune examples/environments/CartPole-v1.yaml:ppo --goal time --budget 1m
spec:
  returns: {threshold_solved: 475}

_task: &task
  env_id: CartPole-v1
  max_env_steps: 1e5
  n_envs: 16
  eval_freq_epochs: 2
  eval_episodes: 16

_shaped: &shaped
  project_id: CartPole-v1_shaped
  env_wrappers:
    - {id: CartPoleV1_RewardShaper, angle_reward_scale: 2}

ppo: &ppo
  <<: *task
  algo_id: ppo
  model_id: mlp_tiny
  n_steps: 64
  batch_size: 0.125  # of a rollout
  policy_lr:
    start: 1e-3
    end: 1e-4  # reached at step 50,000
    to: 50_000

ppo_shaped:
  <<: *ppo
  <<: *shaped

reinforce:
  <<: *task
  algo_id: reinforce
  model_id: mlp_tiny
  n_steps: 512
  policy_targets: advantages
  normalize_advantages: batch
