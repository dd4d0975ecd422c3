from stepscope.values.display import plain
from tests.lines.recording_rig import moments_at, record


def test_a_value_that_is_changed_through_an_alias_shows_the_change_under_both_names(tmp_path):
    cursor = record(
        tmp_path,
        """
        def main():
            table = {"rows": [{"n": 1}, {"n": 2}]}
            for row in table["rows"]:
                row["n"] *= 10
            return table
        """,
    )
    seen = []
    for moment in [*moments_at(cursor, 4), *moments_at(cursor, 5)]:
        cursor.go_to(moment)
        seen.append([row["n"] for row in plain(cursor.locals()["table"])["rows"]])
    assert seen == [[1, 2], [10, 2], [10, 20]]
    assert cursor.recording.remarks == []
