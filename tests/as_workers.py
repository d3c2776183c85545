"""A scheduler that runs tasks as a cluster's workers do, but in this process and one by one."""

import pickle

import cloudpickle

from tigermatch.runtime.graph import ReadyQueue
from tigermatch.runtime.schedulers import Inline, PerMember
from tigermatch.runtime.shared_arrays import SharedArrays


class AsWorkers(Inline):
    """Shared values are mapped from files in `folder`, and tasks and results are pickled."""

    def __init__(self, folder, threads=1):
        folder.mkdir(parents=True, exist_ok=True)
        self.shared_arrays, self.threads = SharedArrays(folder), threads
        self._copies = PerMember(self.shared_arrays.send)
        self.tasks = self.bytes_through_driver = 0

    def run(self, shared, graph, finished):
        copies, ready = self._copies(shared), ReadyQueue(graph)
        while ready:
            key, inputs = ready.pop()
            call, inputs = self._passed((graph[key].call, inputs))
            result = self._passed(call(*(copy.load() for copy in copies), *inputs))
            self.tasks += 1
            ready.finish(key, result)
            finished(key, result)

    def _passed(self, value):
        self.bytes_through_driver += len(message := cloudpickle.dumps(value))
        return pickle.loads(message)
