env: {id: Bandit-v0}
algorithm: {name: neural_ucb}
train: {steps: 2000}
eval: {every: 200}
