"""An item as the page shows it, as JSON."""

from typing import TYPE_CHECKING, Any

from fewlabel.exchange.item_tables import shown
from fewlabel.store.items import fingerprint
from fewlabel.store.pool import Pool

if TYPE_CHECKING:
    from fewlabel.modelling.modeller import Suggestion


def item_view(pool: Pool, item: str, suggestion: "Suggestion | None" = None) -> dict[str, Any]:
    row, is_audit = pool.row_of[item], pool.snapshot.is_audited(item)
    fields = [
        {"name": name, "type": column.type, "value": None if column.type == "image" else shown(column, row)}
        for name, column in pool.data.inputs.columns.items()
        if column.type != "vector"
    ]
    # A suggestion would sway the very labels that the model is judged by.
    suggestion = None if is_audit else suggestion
    seen = fingerprint(pool.rows.copy(item))
    return {
        "id": item,
        "seen": seen,
        "task": pool.task_of(item),
        "fields": fields,
        "audit": is_audit,
        "guess": suggestion,
    }
