"""What an audit must know of a `@workflow` function."""

from stepscope.adapters.common.replay_support import ReplaySupport, advice_for


class FunctionReplaySupport(ReplaySupport):
    """The ReplaySupport of a `@workflow` function, which has no executors with attributes."""

    advice = advice_for("the workflow's state, with ctx.set_state, or in the result of a @step")
    is_function = True
