"""The model of a design's node, which cannot look at a reply's finish reason as a program can."""

from stepscope.agents import model
from stepscope.agents.endpoint import ModelError
from stepscope.agents.finish_reasons import is_length
from stepscope.agents.replies import Reply


class Model(model.Model):
    """A Model that raises an error for an incomplete answer, unless its own `max_tokens` cut that off."""

    def _report_incomplete(self, reply: Reply, problem: str) -> None:
        if not is_length(reply.finish_reason):
            raise ModelError(problem)
        if self._options.get("max_tokens") is None:
            raise ModelError(f"{problem} Set max_tokens to allow a longer answer, or to accept one that is cut off.")
        super()._report_incomplete(reply, f"{problem} It is sent on, as max_tokens is set.")
