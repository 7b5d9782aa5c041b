env: {id: CartPole-v1}
train: {steps: 200000, stop_at: 475}
eval: {every: 2048}
