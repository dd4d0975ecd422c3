lesson: 1
title: 3. Rehydrate after a kill
steps:
  - scene: {workflow: pages.py, separate_process: true, shows: printed.txt}
    say: >
      This workflow prints three pages, one in each superstep. It runs in a process of its own, whose number is on each
      page. Press **Step** (F10) twice.
    point: step
    done: {step: 2}
    do: [step, step]
  - say: Two pages are out. Now press **Kill**. The process ends at once, with no chance to save anything.
    point: kill
    done: {step: 2, alive: false}
    do: [kill]
  - say: The printer object is gone. If a new process takes over the job, which page will it print first?
    point: checkpoint 2
    choices: [Page 1, Page 2, Page 3]
    right: Page 3
  - say: >
      There is no object left to restore in place. Press **Rehydrate** (Ctrl+Shift+R): a new process builds the
      workflow from its code, and fills it from this checkpoint.
    point: rehydrate
    done: {branch: rehydrate, from: 2, alive: true}
    do: [rehydrate]
  - say: Press **Continue** (F5), and watch the pages.
    point: run
    done: {branch: rehydrate, status: finished, holds: 'outputs == ["3 pages printed"]'}
    do: [run]
  - say: >
      Page 3 has another process's number, yet the count went on from 2. Each checkpoint is stored before the next
      superstep begins, so a crash loses at most the superstep that was running.
    point: value printer.pages_done
  - say: >
      Rehydrating made a second run, and can begin at any checkpoint. **Resume** makes new objects too, but goes on
      with the same run, from its last checkpoint. That is what you want after a crash in production.
    point: runs
