# rltune benchmark examples/benchmark.yaml
train: {steps: 40_000}
benchmark:
  environments: [Acrobot-v1, Pendulum-v1]
  methods:
    - dehb
    - random
    - ./plugins.py:HillClimb
    - {method: tournament, name: pbt, set: {population.mutation.odds.architecture: 0}}
  budget: 1e6   # training steps of each run, over all its learners
  seeds: 6      # the fewest that give a verdict
