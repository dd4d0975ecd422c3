"""What every engine is asked to do. Each stores a checkpoint after every superstep, before the next begins.

loop     two executors pass a counter back and forth
history  the same, and each step adds a chat message of 1 KB to a list in state
append   the same, by `ctx.state.append`; for the peers it is `history`
fan      one executor fans out to 50, a fan-in joins them, and so on in rounds of three steps
browse   after `loop`, list every checkpoint and load the middle one; only this is timed
"""

import random
from itertools import accumulate

STEPS = {"loop": 2000, "history": 1000, "append": 1000, "fan": 60, "browse": 2000}
WORKERS = 50


def chat(count):
    """Made-up words with the frequencies of Zipf's law, so that the text compresses about as prose does."""
    dice = random.Random(7)
    vocabulary = []
    while len(vocabulary) < 5000:
        vocabulary.append("".join(dice.choices("etaoinshrdlucmfw", k=dice.randint(2, 9))))
    odds = list(accumulate(1 / (place + 1) for place in range(len(vocabulary))))

    def text():
        return " ".join(dice.choices(vocabulary, cum_weights=odds, k=260))[:1000]

    return [{"speaker": "assistant", "text": text()} for _ in range(count)]
