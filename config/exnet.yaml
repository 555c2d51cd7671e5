# The node's defaults. Copy this file, change it, and pass it as params_file:= or --params-file.
# Everything but the first three can also be changed while the node runs, with `ros2 param set`.
# A parameter file cannot hold an empty list, so [""] stands for one.
/**:
  ros__parameters:
    autostart: true          # false leaves configure and activate to a lifecycle manager
    cameras: [""]            # such as [front, rear], for front/image_raw and ~/front/detections
    image_transport: raw     # or compressed

    model: ""                # a file from `exnet train` or `exnet teach`; empty is the shipped model
    threads: 1               # for one frame; each camera also has a thread of its own
    provider: CPUExecutionProvider

    min_score: 0.4           # the lowest probability that is published
    top_w: 64                # windows of each class that the cascade passes to the exemplars
    classes: [""]            # such as [car, cyclist]; empty is all
    tracking: true

    debug_exemplars: false   # show the exemplars behind the detections on ~/debug_image
    exemplar_data: [""]      # data sets that hold their pictures, such as [/data/kitti]

    silence_timeout: 0.6     # seconds with no frame, or no change, before a camera counts as blind
    latency_budget: 0.1      # seconds from a frame's arrival to its answer before a warning

    # Each camera has these. With several cameras, write front.roi, rear.roi and so on.
    # roi: [0, 100, 1280, 600]   # left, top, right, bottom; the default is the whole frame
    # camera_info_file: ""       # used in place of the camera_info topic
    # rectified: false           # the default is true on topics named like image_rect
    # camera_height: 0.0         # metres from the road up to the lens; 0.0 is unknown
    # camera_pitch: 0.0          # radians, positive looking down
