lesson: 1
title: 7. The mail that was sent twice
steps:
  - scene: {workflow: "mail.py:careless", prepare: [run, select 1], shows: mail-server.txt}
    say: "Ada has been mailed: see the server, on the right. You will go back to step 1 and run on. How many mails will she have?"
    point: checkpoint 1
    choices: [One, Two]
    right: Two
  - say: Press **Restore in place** (Ctrl+R).
    point: restore
    done: {branch: restore, from: 1}
    do: [restore]
  - say: Press **Continue** (F5), and watch the server.
    point: run
    done: {branch: restore, status: finished}
    do: [run]
  - say: >
      A checkpoint takes the run back, but not the world. The handler ran again, and so it sent again. A retry, or a
      resume after a crash, can do the same to a real customer.
    point: node mail
  - scene: {workflow: "mail.py:recorded", prepare: [run, select 1], shows: mail-server.txt}
    say: A fresh start, with the call recorded as an **effect**. Press **Restore in place**, then **Go back**.
    code: await ctx.effect("mail", send_mail, text)
    point: restore
    done: {branch: restore, from: 1}
    do: [restore]
  - say: Press **Continue** (F5), and watch the server.
    point: run
    done: {branch: restore, status: finished}
    do: [run]
  - say: "One mail. The handler ran again, but the call was not made: it got the result that was recorded the first time."
    point: calls
  - scene: {workflow: "mail.py:in_doubt", shows: mail-server.txt}
    say: Now the line is bad. The mail will go out, but the server's reply will be lost. What can Stepscope safely do?
    choices: [Send it again, Take it as sent, Ask a person]
    right: Ask a person
  - say: Press **Run** (F5).
    point: run
    done: {status: waiting}
    do: [run]
  - say: >
      From here, a lost reply looks just like a lost mail. So the call is **in doubt**, and the run waits for somebody to
      find out. A crash in the middle of a call ends the same way.
  - scene: {workflow: "mail.py:keyed", shows: mail-server.txt}
    say: The same bad line, but the call now has a retry, and a key that the server remembers. Press **Run** (F5).
    code: "def send_with_a_key(text, idempotency_key): ..."
    point: run
    done: {status: finished, holds: 'outputs == ["sent before"]'}
    do: [run]
  - say: >
      Two calls, one mail, and nobody was asked. An **idempotency key** stays the same through retries and crashes, so a
      server that honours it knows a repeat from a new mail.
    point: calls
