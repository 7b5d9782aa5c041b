env: {id: CartPole-v1}
dataset: {minari: cartpole/mixed-v0}
algorithm: {name: cqn}
train: {stop_at: 475}
