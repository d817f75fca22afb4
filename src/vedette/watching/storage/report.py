"""The report of a shift or a day."""

import statistics
from collections import Counter, defaultdict
from typing import Any

from vedette.watching.alarms.incidents import CROSSING
from vedette.watching.config.site import FAULTS
from vedette.watching.storage.events import Store

_MOST_ACTIONS = 1000


def report(store: Store, since: float, until: float) -> dict[str, Any]:
    """Alarms and crossings that began in the period, its time without a picture, and what operators did."""
    alarms, crossings = defaultdict[tuple[str, str], list[Any]](list), Counter[tuple[str, str, str]]()
    unwatched = defaultdict[tuple[str, str], float](float)
    for start in store.starts(since, until):
        key = start.camera, start.rule
        if start.rule in FAULTS:
            end = until if start.lasted is None else min(start.recorded + start.lasted, until)
            unwatched[key] += max(end - max(start.recorded, since), 0)
        elif start.kind == CROSSING:
            crossings[*key, start.reason] += 1
        else:
            alarms[key].append(start)

    def summary(starts: list[Any]) -> dict[str, Any]:
        waits = [one.acknowledged - one.recorded for one in starts if one.acknowledged]
        return {
            "alarms": len(starts),
            "false": sum(one.false_alarm for one in starts),
            "unacknowledged": len(starts) - len(waits),
            "seconds_to_acknowledge": round(statistics.median(waits), 1) if waits else None,
        }

    return {
        "since": since,
        "until": until,
        "alarms": [
            {"camera": camera, "rule": rule, **summary(own)} for (camera, rule), own in sorted(alarms.items())
        ],
        "crossings": [
            {"camera": camera, "rule": rule, "reason": reason, "count": count}
            for (camera, rule, reason), count in sorted(crossings.items())
        ],
        "faults": [
            {"camera": camera, "fault": fault, "seconds": round(seconds, 1)}
            for (camera, fault), seconds in sorted(unwatched.items())
        ],
        "actions": store.actions(since, until, _MOST_ACTIONS),
    }
