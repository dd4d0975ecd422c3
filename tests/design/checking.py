from stepscope.design.editing.document import DesignDocument
from stepscope.design.model.design import DesignError


def check_design(path):
    """The problems that the designer lists for a file, which it finds without running Python."""
    try:
        return DesignDocument.open(path).problems
    except DesignError as error:
        return error.problems
