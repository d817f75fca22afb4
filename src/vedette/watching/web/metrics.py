"""The watcher's figures, as Prometheus reads them."""

from collections.abc import Iterator, Mapping
from typing import Any

from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from vedette.watching.watcher import Watcher


def _family(name: str, meaning: str, labels: str, rows: Mapping[Any, float]) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"vedette_{name}", meaning, labels=labels.split())
    for key, number in rows.items():
        family.add_metric(key if isinstance(key, tuple) else [key], number)
    return family


class Metrics(Collector):
    def __init__(self, watcher: Watcher) -> None:
        self._watcher, self._registry = watcher, CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def collect(self) -> Iterator[Metric]:
        watcher, store = self._watcher, self._watcher.store
        cameras, outputs = watcher.cameras.items(), watcher.outputs.items()
        yield _family(
            "frames_total", "Frames analysed", "camera", {name: one.frames for name, one in cameras}
        )
        delays = {name: one.delay for name, one in cameras}
        yield _family(
            "frame_delay_seconds", "From the last live frame's arrival to its boxes", "camera", delays
        )
        seeing = {name: not one.problem for name, one in cameras}
        yield _family("camera_up", "Whether it can vouch for its rules", "camera", seeing)
        faults = {(name, fault): 1 for name, one in cameras if one.problem for fault in one.health.faults}
        yield _family("camera_fault", "Why it cannot", "camera reason", faults)
        alarms = {name: len(watcher.alarms.open(name)) for name, _ in cameras}
        yield _family("alarms_open", "Alarms that have not ended", "camera", alarms)
        yield _family("events_total", "Events", "camera rule type", watcher.totals.copy())
        working = {name: not one.fault for name, one in outputs}
        yield _family("output_up", "Whether its last attempt worked", "output", working)
        waiting = {name: store.seq - seq for name, seq in store.cursors.items()}
        yield _family("outbox_events", "Events not yet delivered", "output", waiting)
        rejected = {name: len(names) for name, names in store.rejected.items()}
        yield _family("rejected_events", "Events that were refused and set aside", "output", rejected)
        lost = {kind.name.lower(): count for kind, count in watcher.writer.lost.items()}
        yield _family("media_lost_total", "Snapshots and clips given up for lack of time", "kind", lost)
        yield _family(
            "storage_up",
            "Whether all is being saved",
            "",
            {(): not (store.fault or watcher.media_store.fault or watcher.writer.fault)},
        )
        replaced = sum(slot.replacements for slot in watcher.slots)
        yield _family("model_replacements_total", "Model files taken up", "", {(): replaced})

    def text(self) -> bytes:
        return generate_latest(self._registry)
