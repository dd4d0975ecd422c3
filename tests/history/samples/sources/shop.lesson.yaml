lesson: 1
title: The shop
steps:
  - scene: {workflow: shop.yaml, files: [wording.yaml, parts.py], prepare: [step], separate_process: false}
    say: How much **tax** is due?
    code: "prices: [100, 20]"
    point: node tax
    choices: ["20", "24"]
    right: "24"
  - say: Press Step.
    point: step
    done: {step: 2, holds: tax.collected == 24, past: false}
    do: [step]
  - say: A fifth of 120.
    point: value tax.collected
