# The guessing game, drawn with built-ins only: no Python at all.
#
# Go back to a question that you have answered, and the count of tries goes back with you.
# yaml-language-server: $schema=../design.schema.json
stepscope: 1
name: guess-designed
start: ask
input: I am thinking of a number from 1 to 100. What is your guess?
shared:
  tries: {initial: 0}
executors:
  ask:
    use: request
    with:
      answer: {type: integer, title: Your guess, minimum: 1, maximum: 100}
  count:
    use: set_state
    with:
      set: {tries: shared.tries + 1}
  judge:
    use: switch
  hint:
    use: template
    with:
      text: "{{ message }} is too {{ 'high' if message > 42 else 'low' }}."
  found:
    use: output
    with:
      value: f"{message} found in {shared.tries} tries!"
edges:
  - {from: ask, to: count}
  - {from: count, to: judge}
  - {from: judge, to: found, when: message == 42}
  - {from: judge, to: hint}
  - {from: hint, to: ask}
