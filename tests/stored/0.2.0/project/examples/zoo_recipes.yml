# In the format of rl-baselines3-zoo:
# rltune tune examples/zoo_recipes.yml:CartPole-v1 --algo ppo
CartPole-v1: &small
  policy: MlpPolicy
  n_timesteps: !!float 4e4
  n_envs: 8
  n_steps: 64
  batch_size: 128
  learning_rate: lin_2e-3

Acrobot-v1:
  <<: *small
  n_timesteps: !!float 3e5
  normalize: "{'norm_obs': True, 'norm_reward': False}"
  policy_kwargs: "dict(activation_fn=nn.ReLU, net_arch=dict(pi=[48, 48], vf=[48, 48]))"
