"""A topology as a Mermaid flowchart."""

from collections.abc import Iterator

from stepscope.graph.topology import NodeInfo, Topology, parent_of

_ARROWS = {"fan-in": "==>", "switch": "-.->"}


def to_mermaid(topology: Topology) -> str:
    """Nodes are numbered, so users' text is only ever inside labels."""
    names = {node.path: f"n{index}" for index, node in enumerate(topology.nodes)}
    members: dict[str, list[NodeInfo]] = {}
    for node in topology.nodes:
        members.setdefault(parent_of(node.path), []).append(node)

    def nodes(group: str, indent: str) -> Iterator[str]:
        for node in members.get(group, ()):
            name = names[node.path]
            label = _label(node.path.rpartition("/")[2])
            if node.kind == "group":
                yield f"{indent}subgraph {name} [{label}]"
                yield from nodes(node.path, indent + "    ")
                yield f"{indent}end"
            elif node.kind == "port":
                yield f"{indent}{name}[/{label}/]"
            else:
                yield f"{indent}{name}[{label}]"

    lines = ["flowchart TD", *nodes("", "    ")]
    if topology.start in names:
        lines.append(f'    begin(("start")) --> {names[topology.start]}')
    for edge in topology.edges:
        label = f"|{_label(edge.label)}|" if edge.label.strip() else ""
        lines.append(f"    {names[edge.source]} {_ARROWS.get(edge.kind, '-->')}{label} {names[edge.target]}")
    return "\n".join(lines) + "\n"


def _label(text: str) -> str:
    """Whatever Mermaid, HTML or Markdown could take for syntax becomes an entity code."""
    coded = (each if each.isalnum() or each in " .,=" else f"#{ord(each)};" for each in " ".join(text.split()))
    return f'"{"".join(coded)}"'
