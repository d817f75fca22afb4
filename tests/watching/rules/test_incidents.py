import pytest

from vedette.watching.alarms.incidents import Incidents
from vedette.watching.rules.base import Cause

ONE = Cause(True, "ship", frozenset(["ship"]), 1)


@pytest.mark.parametrize(
    "later", [Cause(True, "buoy", frozenset(["buoy"]), 1), Cause(True, "ship", frozenset(["ship"]), 2)]
)
def test_a_new_reason_or_object_is_timed_from_the_gap_before_it(later):
    incidents = Incidents("r", "present", after=1, clear_after=3)
    assert not incidents.update(ONE, 0) and incidents.update(ONE, 1)
    assert not incidents.update(later, 2, unseen=0.8)
    change = incidents.update(later, 2.2)
    assert change and (change.reason, change.details) == (later.reason, {"count": later.count})
