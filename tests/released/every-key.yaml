format: 1
name: Every key
model: run
cameras:
  quay:
    source: buoy.mp4
    Model: run\model.float.onnx
    conf: 0.4
    fps: 5
    realtime: true
    offline_after: 1min
    blind_after: 3s
    frozen_after: 0
    least_detail: 1.5
    position: {mqtt: robot/position}
    rules:
      expected:
        normal: [[ship]]
        labels: [ship, buoy]
        zone: [[0, 0], [1, 0], [1, 1], [0, 1]]
        point: bottom
        after: 500ms
        clear_after: 2s
        latch: true
        reasons: {buoy: a buoy is adrift}
        reason: something else
      close: {present: [buoy], count: 1, near: [ship], within: 0.9, point: centre}
      traffic: {crossing: [[0.5, 0], [0.5, 1]], labels: [ship], directions: [in, out], point: bottom}
  face:
    source: rtsp://viewer:${CAMERA_PASSWORD}@127.0.0.1:${CAMERA_PORT}/stream
    options: {rtsp_transport: tcp}
    position: {modbus: 100, type: int32, scale: 0.1}
outputs:
  modbus: {host: 127.0.0.1, port: "${PLC_PORT}", unit: 1, coil: 3, heartbeat_coil: 4, rules: [expected], faults: false}
  command: {on: [touch, lit], off: [touch, dark], repeat: 1h, rules: [close, offline], faults: true}
  mqtt:
    host: 127.0.0.1
    port: ${BROKER_PORT}
    topic: port/north
    username: quay
    password: ${MQTT_PASSWORD}
    tls: true
    ca: certificate.pem
    certificate: certificate.pem
    key: key.pem
  webhook:
    url: https://127.0.0.1:${HOOK_PORT}/events
    headers: {Authorization: "Bearer ${HOOK_TOKEN}"}
    ca: certificate.pem
storage: {path: elsewhere, keep: 30d, max_size: 20GB, before: 2s, after: 1s}
web: {enabled: true, host: 127.0.0.1, port: 0, token: "${PAGE_TOKEN}", certificate: certificate.pem, key: key.pem}
