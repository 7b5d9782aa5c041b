import av
import numpy as np
import pytest
from PIL import Image

import rltune
from tests.support import invoke, own


def test_the_gif_shows_every_other_step_in_real_time(tmp_path):
    rltune.train(env="CartPole-v1", steps=4096, overrides={"env.max_episode_steps": 20})
    finished = invoke("play", "@last", "--out", "films/pole.gif", "--episodes", 2)
    assert finished.returncode == 0, finished.stderr
    assert "Score 20 " in finished.stdout
    with Image.open(tmp_path / "films/pole.gif") as film:
        frames, total = [], 0
        for index in range(film.n_frames):
            film.seek(index)
            frames.append(np.array(film.convert("RGB")))
            total += film.info["duration"]
    assert total == 42 * 20
    assert frames[0].shape == (400, 600, 3)
    assert (frames[0] != frames[-1]).any()


def test_the_best_episode_plays_beside_untrained_play_until_the_policy_changes():
    result = rltune.train(env="CartPole-v1", steps=4096, overrides={"env.max_episode_steps": 60})
    played = rltune.play(result, best=True, episodes=3)
    with av.open(result.run_dir / "episode.mp4") as film:
        frames = [frame.to_ndarray(format="gray").astype(int) for frame in film.decode(video=0)]
    assert (played.episodes, len(frames)) == (3, played.highest // 2 + 1)
    first, last = (np.split(frames[index][24:], 2, axis=1) for index in (0, -1))
    assert 10 * abs(first[0] - first[1]).clip(30).var() < abs(last[0] - last[1]).clip(30).var()
    assert "<video" in rltune.report(result).read_text()
    result.policy.touch()
    assert "<video" not in rltune.report(result).read_text()


@pytest.mark.usefixtures("in_process")
def test_what_cannot_be_played_is_named():
    result = rltune.train(env=own("Match"), steps=1)
    with pytest.raises(rltune.InputError, match="render_mode='rgb_array'"):
        rltune.play(result.policy, out="a.gif")
    with pytest.raises(rltune.InputError, match=r"--out: a\.avi"):
        rltune.play(result.policy, out="a.avi")
    with pytest.raises(rltune.InputError, match="--out: missing"):
        rltune.play(result)


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize("backend", ["compiled", pytest.param("python", marks=pytest.mark.slow)])
def test_evaluation_episodes_can_be_cut_shorter_than_training_ones(backend):
    settings = {"eval.max_episode_steps": 3, "env.backend": backend}
    result = rltune.train(env="CartPole-v1", steps=1, overrides=settings)
    assert (result.score, result.evaluation.capped) == (3, 100)
    assert rltune.evaluate(result.policy).mean == 3
