env: {id: Trading-v0}
algorithm:
  learning_rate: {start: 1e-3, end: 1e-5, kind: cosine, warmup: 0.05}
  ent_coef: {start: 0.02, end: 0.002, kind: cosine}
  batch_size: 256
  gamma: 0.9
  gae_lambda: 0.8
# A curriculum from reading the market's direction towards net profit.
reward:
  total: 1
  weights:
    direction: {start: 0.35, end: 0.10, until: 0.7143}
    magnitude: 0.05
    pnl: {start: 0.15, end: 0.60, until: 0.8182}
    stop_tp: 0.10
    exploration: {start: 0.12, end: 0.02, until: 0.8333}
    slippage: 0.06
    drawdown: {start: 0.03, end: 0.15}
    dsr: {start: 0.10, end: 0.03}
score: {info: fitness}
train: {steps: 5e5}
eval: {every: 8192}
