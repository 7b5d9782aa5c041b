env: {id: Bandit-v0}
algorithm: {name: neural_ts}
train: {steps: 2000}
eval: {every: 200}
