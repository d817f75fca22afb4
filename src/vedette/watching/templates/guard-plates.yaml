# A patrol robot's camera on a longwall face. Paths are relative to this file. Its model comes from the Train button of:
# $ vedette label face.mp4 --out plates --classes hb90,hb00,caimei --set flip=0
name: Longwall face
model: runs/plates
cameras:
  face-1:
    source: "rtsp://viewer:${CAMERA_PASSWORD}@camera.example/stream"
    # position: {modbus: 100, scale: 0.1}    # metres along the face, from a register of outputs.modbus
    rules:
      # The paper's rule, for a close view. The robot moves on, so the alarm holds until it is acknowledged.
      plates:
        normal: [[hb90], [caimei], [caimei, hb00]]
        reasons: {caimei: interference}
        reason: poor support
        after: 0.5s
        clear_after: 2s
        latch: true
      # A wide view shows open and folded plates together at every pass. Use this rule there instead:
      # collision:
      #   present: [hb00_30, hb30_60, hb60_90, hb90, hb90yc, hb90_120, hbyc]
      #   near: [caimei]
      #   within: 0.1
      #   latch: true
# outputs:
#   modbus: {host: plc.example, coil: 0, heartbeat_coil: 1, rules: [plates]}
#   mqtt: {host: centre.example}
storage: {path: data, keep: 30d, max_size: 20GB}
