import dataclasses


@dataclasses.dataclass
class Hidden:
    pass
