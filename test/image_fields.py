"""Random fields of a sensor_msgs/Image: often right, and often wrong in one way."""

import numpy as np
from hypothesis import strategies as st

from exnet_ros.ros.decoding import ENCODINGS


@st.composite
def image_fields(draw):
    encoding = draw(st.sampled_from(sorted(ENCODINGS)))
    layout = ENCODINGS[encoding]
    width, height = draw(st.integers(1, 40)), draw(st.integers(1, 40))
    step = width * layout.channels * layout.sample_bytes + draw(st.integers(0, 5))
    length = step * (height * 3 // 2 if encoding.startswith("nv") else height)
    fields = {
        "encoding": encoding,
        "width": width,
        "height": height,
        "step": step,
        "is_bigendian": draw(st.integers(0, 255)),
        "data": np.random.default_rng(draw(st.integers(0, 99))).bytes(length),
    }
    any_count = st.integers(0, 2**32 - 1)
    spoilt = {
        "encoding": st.text(st.characters(min_codepoint=1, max_codepoint=0x2FF), max_size=12),
        "data": st.binary(max_size=64),
        **dict.fromkeys(["width", "height", "step"], any_count),
    }
    for name in draw(st.sets(st.sampled_from(sorted(spoilt)), max_size=2)):
        fields[name] = draw(spoilt[name])
    return fields
