# A manifest in AgileRL's format:  rltune train examples/agilerl_manifest.yaml
algorithm:
  name: PPO
  lr: 1e-3
  batch_size: 128
  learn_step: 512
  share_encoders: true

environment:
  name: CartPole-v1
  num_envs: 8

network:
  latent_dim: 24
  max_latent_dim: 64
  encoder_config: {hidden_size: [32], activation: ReLU, max_mlp_nodes: 64}
  head_config: {hidden_size: [32], layer_norm: true, output_vanish: true, max_mlp_nodes: 64}

mutation:
  probabilities: {no_mut: 0.3, arch_mut: 0.2, new_layer: 0.0, params_mut: 0.2, rl_hp_mut: 0.3}
  rl_hp_selection:
    lr: {min: 1e-4, max: 1e-2}
    learn_step: {min: 128, max: 2048, grow_factor: 1.5, shrink_factor: 0.75}
  rand_seed: 7

selection_strategy:
  strategy: multi_frequency
  n_subpopulations: 2
  evolution_frequency_ratios: [1, 3]

training:
  pop_size: 8
  max_steps: 100_000
  evo_steps: 4096
  target_score: 475
