"""On a worker's PYTHONPATH, this makes each fold last long enough for a test to do its damage, at no cost in CPU."""

import os
import time
from functools import partial


def slowly(work, item, runtime):
    time.sleep(0.3)
    return work(item, runtime)


def slow_down_folds():
    from app.stages.keeper import Keeper

    def run(self, runtime, name, work, items, plain=Keeper.run):
        return plain(self, runtime, name, partial(slowly, work) if name == "folds" else work, items)

    Keeper.run = run


os.register_at_fork(after_in_child=slow_down_folds)
