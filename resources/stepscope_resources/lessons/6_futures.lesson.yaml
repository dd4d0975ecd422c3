lesson: 1
title: 6. One checkpoint, two futures
steps:
  - scene: {workflow: savings.py, prepare: [run]}
    say: >
      A bank paid 10 percent on 1000 for four years, which made 1464. What if it had stopped paying after two?
      Click step 2.
    point: checkpoint 2
    done: {step: 2, past: true}
    do: [select 2]
  - say: Press **Edit and fork** (Ctrl+E). Click `percent` in State, type **0**, and press Enter.
    point: fork
    done: {from: 2, step: 2, holds: bank.percent == 0 and bank.balance == 1210}
    do: [fork bank.percent=0]
  - say: Your edit is a checkpoint of its own, on a new branch. What balance will this branch end with?
    point: value bank.percent
    choices: ["1000", "1210", "1464"]
    right: "1210"
  - say: Press **Continue** (F5).
    point: run
    done: {from: 2, status: finished, holds: "outputs == [1210]"}
    do: [run]
  - say: >
      The first two years were not run again, so their interest stayed. Both branches share those checkpoints, and each
      has only its own future after them.
    point: checkpoint 2
  - say: Open **Compare**, to see the two futures side by side.
    point: compare
    done: {pane: compare}
    do: [open compare]
  - say: >
      The mark ◆ is where they part. This is how to try a fix or an idea on a long run: fork just before the moment that
      matters, and pay only for the steps after it.
    point: compare
