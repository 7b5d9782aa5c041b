env: {id: mpe2.simple_speaker_listener_v4}
algorithm: {name: ippo, gamma: 0.95, ent_coef: 0.01}
train: {steps: 2e5}
