# A yard. Paths are relative to this file, and zones and lines can be redrawn on the page. Its model comes from:
# $ vedette train yard.mp4 --find person,forklift --minutes 3
name: Yard
model: runs/yard
cameras:
  yard:
    source: yard.mp4    # then the camera: "rtsp://viewer:${CAMERA_PASSWORD}@camera.example/stream"
    rules:
      keep-out: {present: [person], zone: [[0.5, 0.4], [1, 0.4], [1, 1], [0.5, 1]], point: bottom, after: 1s}
      gate: {crossing: [[0.5, 0], [0.5, 1]], directions: [in, out]}
      # near-miss: {present: [person], near: [forklift], within: 0.05}
# outputs:
#   webhook: https://centre.example/events
storage: {path: data, keep: 30d, max_size: 20GB}
