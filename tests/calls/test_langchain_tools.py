"""LangChain's tools are effects: going back reuses them, and asks where that could mislead."""

from tests.calls import langchain_rig

flow = langchain_rig.flow

PAY = '''
FEE = 1

@tool
def pay(to: str, amount: int) -> dict:
    """Pays."""
    return {"receipt": did(f"pay {to}"), "total": amount + FEE}

graph = agent([pay], ("pay", {"to": "ada", "amount": 5}), ("pay", {"to": "bob", "amount": 7}))
'''
PAID = '{"receipt": 1, "total": 6} | {"receipt": 1, "total": 8}'


async def test_first(flow):
    assert await flow.run(PAY) == PAID
    flow.done()
    assert await flow.again() == PAID
    assert [each for each in flow.done() if each != "model"] == []
