# Tunes the reward of thermostat.py together with PPO's settings:
#   rltune tune examples/thermostat.yaml
env:
  id: ./thermostat.py:Thermostat

# What we really want. No reward weight can change it.
score:
  function: ./thermostat.py:comfort_for_the_money

search:
  budget: 2m
  mode: joint  # adds PPO's default space to the dimensions below
  space:
    reward.weights.comfort: {low: 0.1, high: 10, log: true}
    reward.weights.energy: {low: 0.1, high: 10, log: true}
