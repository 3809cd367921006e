"""A tally of the rows that a step dropped, merged or changed."""

import pandas as pd


class Report:
    """Collects counts, so that no row is dropped or changed unseen."""

    def __init__(self) -> None:
        self._rows: dict[tuple[str, str, str], int] = {}

    def count(self, table: str, action: str, reason: str, rows: int) -> None:
        """Note that `action` (dropped, merged, re-timed, changed) befell `rows`."""
        if rows:
            key = (table, action, reason)
            self._rows[key] = self._rows.get(key, 0) + int(rows)

    def to_frame(self) -> pd.DataFrame:
        """One line for each table, action and reason."""
        lines = [(*key, rows) for key, rows in self._rows.items()]
        frame = pd.DataFrame(lines, columns=["table", "action", "reason", "rows"])
        return frame.astype(str).astype({"rows": "int64"})
