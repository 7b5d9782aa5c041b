env: {id: LunarLander-v3}
algorithm:
  name: dqn
  learning_rate: 5e-4
  gamma: 0.995
  n_steps: 5
  gradient_steps: 8
  buffer_size: 5e4
  target_update_interval: 250
  exploration_final_eps: 0.1
  noise_correlation: 0.7
train: {steps: 1e5, stop_at: 200}
eval: {every: 2500}
