"""Runs example:research in a new process for each line of input: python -m tests.agents.fork_server STORE

Each process prints its id, takes up the run that is unfinished or else starts one, and approves the report. Its exit
code follows. They are forks of this one, so that a kill falls among the agent's work rather than among the imports.
"""

import asyncio
import os
import signal
import sys
import traceback

import stepscope as ss
from stepscope_resources.examples import research
from tests.support import drain


async def run_or_resume(store):
    async with ss.CheckpointManager.sqlite(store) as manager:
        unfinished = [run.id for run in await manager.runs() if run.status != "finished"]
        if unfinished:
            run = await ss.resume(research.build(), unfinished[0], checkpoints=manager)
        else:
            run = await ss.start(research.build(), checkpoints=manager)
        await drain(run, [True])
        assert run.status == "finished", (run.status, run.error, run.requests)


def die_once_the_receiver_has_the_report():
    answer = research.site._Handler._answer

    def answer_or_die(handler, status, text):
        if status == 201:
            os.kill(os.getpid(), signal.SIGKILL)
        answer(handler, status, text)

    research.site._Handler._answer = answer_or_die


def main(store):
    for line in sys.stdin:
        if (child := os.fork()) == 0:
            try:
                if line.strip() == "post":
                    die_once_the_receiver_has_the_report()
                asyncio.run(run_or_resume(store))
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        print(child, flush=True)
        sys.stdin.readline()  # until then the child is not reaped, so its id cannot become another process's
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
