lesson: 1
title: 2. Restore in place
steps:
  - scene: {workflow: example:guess, prepare: [run]}
    say: >
      This game has just been played: `guess` halved its range until `judge` said that it had found 42, in 7 tries.
      Click step 6 to look back.
    point: checkpoint 6
    done: {step: 6, past: true}
    do: [select 6]
  - say: >
      Here the judge had counted 3 tries. But you are only looking: the judge object in memory still has 7.
      Press **Restore in place** (Ctrl+R) to take the run itself back.
    point: restore
    done: {branch: restore, from: 6, step: 6, holds: judge.tries == 3}
    do: [restore]
  - say: It is the same run, with the same objects. If it now plays to the end, how many tries will the judge report?
    point: node judge
    choices: ["4", "7", "11"]
    right: "7"
  - say: Press **Continue** (F5).
    point: run
    done: {branch: restore, status: finished, holds: 'outputs == ["42 found in 7 tries!"]'}
    do: [run]
  - say: >
      Restoring wrote the checkpoint's state into the objects: 3 tries, and the range 26 to 49. It also put the message
      that was in flight back on its way. The same state and the same message gave the same future.
    point: value Outputs
  - say: >
      Nothing was deleted. The first steps 7 to 14 are still in the list, and the new ones grow beside them as a second
      **branch**. Restoring in place needs the objects to be alive. The next lesson does without them.
    point: checkpoints
