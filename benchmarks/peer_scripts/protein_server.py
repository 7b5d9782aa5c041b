"""Answers with Protein's suggestions, from the `sweep.py` that PUFFERLIB_SWEEP names.

PufferLib 3.0.0 pins NumPy 1 and downloads while it builds, so only that file of it is loaded.
"""

import io
import json
import os
import runpy
import sys
from types import SimpleNamespace

import numpy as np
import torch

answers, sys.stdout = sys.stdout, io.StringIO()
torch.set_num_threads(1)
torch.manual_seed(int(sys.argv[1]))
np.random.seed(int(sys.argv[1]))
sys.modules["pufferlib"] = SimpleNamespace(unroll_nested_dict=dict.items)  # the space is flat
protein = runpy.run_path(os.environ["PUFFERLIB_SWEEP"])["Protein"](json.loads(input()))
for result in map(json.loads, sys.stdin):
    if result:
        protein.observe(*result)
    else:
        print(json.dumps(protein.suggest(None)[0]), file=answers, flush=True)
