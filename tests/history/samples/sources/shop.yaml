# Every key and built-in of format 1. An order of 100 or less would go to the calls, so no test makes one.
stepscope: 1
name: shop
start: order
input: {name: Bo, prices: [100, 20]}
shared:
  totals: {initial: [], reducer: append}
  scratch: {initial: 0, checkpointed: false}
executors:
  order: {use: set_state, with: {set: {name: message.name}, merge: {totals: sum(message.prices)}}}
  net: {use: expression, with: {value: "shared.totals[-1]"}}
  tax: {use: "parts.py:Tax", with: {percent: 20}, was: [vat], retry: {attempts: 2, delay: 0}, timeout: 60}
  both: {use: fan_in}
  size: {use: switch}
  pause: {use: delay, with: {seconds: 0}}
  question: {use: workflow, with: {file: wording.yaml}}
  ask:
    use: request
    with:
      fields:
        - {name: approved, type: boolean, title: Approved}
        - {name: copies, type: integer, minimum: 1, default: 1}
  post: {use: http, with: {url: "https://shop.invalid/{{ message }}", method: POST, body: message}}
  thank: {use: model, with: {model: small, base_url: "https://model.invalid/v1"}}
  done: {use: output, with: {value: 'f"{request} {message.approved} for {shared.name}"'}}
edges:
  - {from: order, to: [net, tax]}
  - {from: [net, tax], to: both}
  - {from: both, to: size}
  - {from: size, to: pause, when: sum(message) > 100}
  - {from: size, to: post}
  - {from: post, to: thank}
  - {from: pause, to: question}
  - {from: question, to: ask}
  - {from: ask, to: done}
layout: {order: [0, 0], net: [-120, 140]}
