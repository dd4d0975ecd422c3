stepscope: 1
start: text
executors:
  text: {use: template, with: {text: "Pay {{ sum(message) }}?"}}
  done: {use: output}
edges:
  - {from: text, to: done}
