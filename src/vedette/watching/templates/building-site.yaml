# A building site. Paths are relative to this file, and zones and lines can be redrawn on the page. Its model comes from:
# $ vedette train site.mp4 --find person,truck,excavator --minutes 3
name: Building site
model: runs/site
cameras:
  site:
    source: site.mp4    # then the camera: "rtsp://viewer:${CAMERA_PASSWORD}@camera.example/stream"
    rules:
      lifting-area: {present: [person], zone: [[0.3, 0.4], [0.7, 0.4], [0.7, 1], [0.3, 1]], point: bottom, latch: true}
      entrance: {crossing: [[0.2, 0], [0.2, 1]], directions: [in, out]}
      # near-plant: {present: [person], near: [truck, excavator], within: 0.05}
      # Words do not tell a bare head from a helmet well. Box both with `vedette label site.mp4 --classes helmet,head`.
      # no-helmet: {present: [head], after: 2s}
# outputs:
#   webhook: https://centre.example/events
storage: {path: data, keep: 30d, max_size: 20GB}
