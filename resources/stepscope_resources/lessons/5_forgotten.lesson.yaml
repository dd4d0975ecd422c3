lesson: 1
title: 5. The state you forgot to save
steps:
  - scene: {workflow: "forgetful.py:forgetful", prepare: [run]}
    say: >
      The guessing game again, found in 7 tries. But this judge counts them in a plain attribute, `self.tries`, which it
      never declared as state. Click step 6, just after the third try.
    point: checkpoint 6
    done: {step: 6, past: true}
    do: [select 6]
  - say: You will rehydrate here, and play to the end. How many tries will the judge report?
    point: state
    choices: ["4", "7", It will fail]
    right: "4"
  - say: Press **Rehydrate** (Ctrl+Shift+R).
    point: rehydrate
    done: {branch: rehydrate, from: 6}
    do: [rehydrate]
  - say: Press **Continue** (F5).
    point: run
    done: {branch: rehydrate, status: finished, holds: 'outputs == ["42 found in 4 tries!"]'}
    do: [run]
  - say: >
      No error, just a wrong answer: the count was in no checkpoint, so the new judge began at 0. Stepscope saw the
      attribute change, and has been warning of it on the node.
    point: node judge
  - scene: {workflow: "forgetful.py:forgetful", prepare: [run]}
    say: >
      Here is the first run again, with its right answer. An **audit** finds the fault beforehand: it replays each
      step on new objects. Choose **Checkpoint, Audit**, then **Audit this run**.
    point: audit
    done: {audit: finding}
    do: [audit]
  - say: The audit names the first step that does not replay, the likely cause, and the fix. **Next** applies it.
  - scene: {workflow: "forgetful.py:mended", prepare: [run, select 6, rehydrate]}
    say: The judge now has one more line, and has been rehydrated at step 6. Press **Continue** (F5).
    code: checkpointed = ("tries",)
    point: run
    done: {branch: rehydrate, status: finished, holds: 'outputs == ["42 found in 7 tries!"]'}
    do: [run]
  - say: >
      7 tries, as it should be. Only declared state comes back. So whatever an executor changes and needs later belongs in
      `checkpointed`, in `ctx.state`, or in its two hooks.
    point: value judge.tries
