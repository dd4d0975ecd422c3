lesson: 1
title: 8. Snapshot, event log or memory
steps:
  - scene: {workflow: shop.py, prepare: [run], shows: market.txt}
    say: >
      Ada has bought tea for 300. A checkpoint is a **snapshot**: it keeps how things stand, so a run can go on from it
      at once. Its cost grows with the state, and it loses how things got that way.
    point: value till.total
  - say: Why 300? Open the **Log**.
    point: log
    done: {pane: log}
    do: [open log]
  - say: >
      `quote` sent a price of 100. An **event log** keeps all that happened, in order. Its cost grows with every step, and
      it has no present: to get the state, you replay it. So Stepscope stores both.
    point: log
  - say: >
      **Memory** keeps what the workflow chose to write down, for later runs to search. It costs a search at each use, and
      loses all the rest: no run can be restored from it.
    point: memory
  - say: Ada comes back, which is a new run. What will that run know of her first visit?
    choices: [Nothing, That she likes tea, Her total as well]
    right: That she likes tea
  - say: Press **Step** (F10). The first run has finished, so this begins another.
    point: step
    done: {runs: 2, step: 1, holds: 'greet.knows == ["Ada likes tea"] and "total" not in till'}
    do: [step]
  - say: Tea is now at 110. `quote` asks for its price through `ctx.cached`. What will Ada's three boxes cost?
    point: value greet.knows
    choices: ["300", "330"]
    right: "300"
  - say: Press **Continue** (F5).
    point: run
    done: {runs: 2, status: finished, holds: "outputs == [300]"}
    do: [run]
  - say: >
      The market was never asked. A **cache** lives in the past: it gave the old answer to the same question. That makes a
      replay cheap and exact, and a new sale wrong.
    point: calls
  - say: Tick **Bypass cache**.
    point: bypass
    done: {bypass: true}
    do: [bypass]
  - say: Press **Run again** (F5).
    point: run
    done: {status: finished, holds: "outputs == [330]"}
    do: [run]
  - say: >
      330, at today's price. In code, `max_age` says how old an answer may be. So: a snapshot to go on, a log to explain,
      memory to carry over, and a cache only for what may be stale.
    point: value till.total
