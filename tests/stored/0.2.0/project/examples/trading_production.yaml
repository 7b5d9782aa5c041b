# The full-size supervised trading run. It has NOT been run here: it is sized for a large GPU.
#   rltune ab examples/trading_production.yaml --set env.kwargs.prices=prices.csv --arm plain:supervisor=null
env:
  id: Trading-v0
  n_envs: 1024
  kwargs: {cost: 0.001}  # 0.002 for crypto
algorithm:
  learning_rate: {start: 3e-4, end: 3e-6, kind: cosine, warmup: 0.05}
  ent_coef: {start: 0.02, end: 0.002, kind: cosine}
  n_steps: 128
  batch_size: 8192
network: {hidden: [2048, 1024, 512, 256]}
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
train: {steps: 2e8}
supervisor:
  adviser: rules  # or anthropic, with ANTHROPIC_API_KEY set
  no_intervention_before_pct: 15
  reward_interval: 8
  risk_interval: 5
  log_agent_responses: true
