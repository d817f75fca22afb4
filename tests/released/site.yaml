model: run
cameras:
  quay:
    source: ${SOURCE}
    rules:
      adrift: {present: [buoy], clear_after: 1s, latch: true}
      berth: {present: [buoy], clear_after: 1s, zone: [[0, 0], [0.4, 0], [0.4, 1], [0, 1]]}
outputs:
  webhook: ${HOOK}
storage: {path: storage, keep: 36500d, before: 1s, after: 1s}
web: {port: 0}
