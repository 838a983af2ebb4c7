"""An item as the page shows it, as JSON."""

from typing import TYPE_CHECKING, Any

from fewlabel.exchange.item_tables import shown
from fewlabel.live.answers import is_check
from fewlabel.store.items import fingerprint
from fewlabel.store.pool import Pool

if TYPE_CHECKING:
    from fewlabel.modelling.modeller import Suggestion


def item_view(pool: Pool, item: str, who: str, suggestion: "Suggestion | None" = None) -> dict[str, Any]:
    row, check = pool.row_of[item], is_check(pool, item, who)
    fields = [
        {"name": name, "type": column.type, "value": None if column.type == "image" else shown(column, row)}
        for name, column in pool.data.inputs.columns.items()
        if column.type != "vector"
    ]
    return {
        "id": item,
        "seen": fingerprint(pool.rows.copy(item)),
        "task": pool.task_of(item),
        "fields": fields,
        "isCheck": check,
        "guess": None if check else suggestion,
    }
