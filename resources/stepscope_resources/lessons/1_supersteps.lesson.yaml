lesson: 1
title: 1. Supersteps and checkpoints
steps:
  - scene: {workflow: breakfast.py}
    say: >
      This workflow makes breakfast. Each box is an **executor**, and messages travel along the arrows.
      It moves in **supersteps**. Press **Step** (F10) to run the first.
    point: step
    done: {step: 1}
    do: [step]
  - say: Two messages are now in flight, to `kettle` and to `toaster`. How many supersteps until both have run?
    point: value In flight
    choices: [One, Two]
    right: One
  - say: Press **Step** once more, and watch the graph.
    point: step
    done: {step: 2, holds: kettle.cups == 2 and toaster.slices == 4}
    do: [step]
  - say: >
      A superstep delivers **every** message in flight, and their receivers run side by side. What they send waits for
      the next superstep. Between the two, Stepscope stores a **checkpoint**: one row in this list.
    point: checkpoint 2
  - say: >
      Here is what it holds: each executor's state, the toast on its way to `butter`, and the tea,
      which is held until the tray has both. It holds no code, and no half-run function.
    point: state
  - say: Press **Continue** (F5) to let the run finish.
    point: run
    done: {status: finished, holds: 'outputs == ["tea and buttered toast"]'}
    do: [run]
  - say: Breakfast is served, and `kettle.cups` is 2. What will it be if you now look at the checkpoint of step 1?
    point: value kettle.cups
    choices: ["0", "2"]
    right: "0"
  - say: Click step 1 in the list.
    point: checkpoint 1
    done: {step: 1, past: true, holds: kettle.cups == 0}
    do: [select 1]
  - say: >
      A checkpoint never changes, so every pane can show that moment just as it was. Nothing ran: you are only looking.
      And since a checkpoint holds all that the next superstep needs, a run can go on from any of them.
    point: value kettle.cups
