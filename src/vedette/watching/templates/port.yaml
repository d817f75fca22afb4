# A shore camera. Paths are relative to this file, and zones and lines can be redrawn on the page. Its model comes from:
# $ vedette train quay.mp4 --find "vessel=boat|ship" --minutes 5 --out runs/vessels
name: Quay
model: runs/vessels
cameras:
  quay:
    source: "rtsp://viewer:${CAMERA_PASSWORD}@camera.example/stream"
    rules:
      no-mooring: {present: "*", zone: [[0.1, 0.5], [0.9, 0.5], [0.9, 1], [0.1, 1]], after: 60s, clear_after: 10s}
      traffic: {crossing: [[0.5, 0], [0.5, 1]], directions: [inbound, outbound]}
# outputs:
#   webhook: https://centre.example/events
storage: {path: data, keep: 30d, max_size: 20GB}
