lesson: 1
title: 4. A person in the loop
steps:
  - scene: {workflow: example:guess-human}
    say: This time you are the guesser. `ask` is a **request port**, where the workflow waits for a person. Press **Run** (F5).
    point: run
    done: {status: waiting, step: 1}
    do: [run]
  - say: >
      The question is part of checkpoint 1, so it could wait for days, with no process running.
      Answer **50** in the dialog.
    point: checkpoint 1
    done: {status: waiting, step: 3, holds: judge.tries == 1}
    do: [answer 50]
  - say: You are asked again, and the list ends at step 3. At which step will it end after one more wrong guess?
    point: checkpoint 3
    choices: [Step 4, Step 5, Step 6]
    right: Step 5
  - say: Answer **25**.
    done: {status: waiting, step: 5, holds: judge.tries == 2}
    do: [answer 25]
  - say: >
      Each exchange takes two supersteps, and so leaves **two checkpoints**: one in which `judge` has taken your answer,
      and one in which the next question is open.
    point: checkpoints
  - say: Suppose that you regret your second guess. Click step 3, where that question was open.
    point: checkpoint 3
    done: {step: 3, past: true}
    do: [select 3]
  - say: You will restore this checkpoint. What happens to the answer that you gave here?
    choices: [It is used again, I am asked again]
    right: I am asked again
  - say: Press **Restore in place** (Ctrl+R).
    point: restore
    done: {branch: restore, from: 3, status: waiting}
    do: [restore]
  - say: This time, answer **42**.
    done: {branch: restore, status: finished, holds: 'outputs == ["42 found in 2 tries!"]'}
    do: [answer 42]
  - say: >
      Found in 2 tries: on this branch, your other guess never happened. The checkpoint held the question, and the answer
      came after it. So each branch gets an answer of its own, and the first branch still has yours.
    point: checkpoints
