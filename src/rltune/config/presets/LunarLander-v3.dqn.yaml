env: {id: LunarLander-v3}
algorithm:
  name: dqn
  n_steps: 3
  gradient_steps: 4
  target_update_interval: 250
  exploration_final_eps: 0.1
  prioritized_replay: true
train: {steps: 1e5, stop_at: 200}
eval: {every: 2500}
