# rltune tune examples/battery/config.yaml --budget 5m
env:
  id: ./env.py:Battery
  kwargs: {prices: data/train.csv}

eval:
  kwargs: {prices: data/validation.csv}  # every choice goes by this year
  test_kwargs: {prices: data/test.csv}  # and this one only reports
  episodes: 64
  test_episodes: 300

baseline: ./controller.py:rule

constraints:
  - {info: wear, reduce: sum, max: 10}  # full cycles a week, on average
