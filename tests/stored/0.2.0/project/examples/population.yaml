# Sixteen landers evolve their settings, networks and reward:  rltune train examples/population.yaml
env: {id: LunarLander-v3}
algorithm: {gamma: 0.995}
train: {steps: 5e5, stop_at: 270}
population:
  size: 16
  space:
    algorithm.learning_rate: {low: 1e-4, high: 1e-2}
    algorithm.n_epochs: {low: 1, high: 10}
    reward.weights.main_fuel: {low: 0.1, high: 5}
    reward.weights.angle: {low: 0.1, high: 5}
