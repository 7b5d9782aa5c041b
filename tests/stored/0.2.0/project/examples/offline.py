"""Records mostly poor CartPole episodes, and learns a good policy from them alone.

Needs `pip install ".[offline]"`.
"""

import rltune

teacher = rltune.train("CartPole-v1:ppo")
recorded = rltune.record(teacher.run_dir, out="mixed.hdf5", epsilon=[0.2, 0.6, 0.8, 1.0])
student = rltune.train("CartPole-v1:cqn", overrides={"dataset": recorded.dataset})
print(f"The episodes scored {recorded.mean_return:.0f}, and the student {student.score:.0f}.")
