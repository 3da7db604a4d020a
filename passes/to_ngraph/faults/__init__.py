"""Valid graphs that OpenVINO's CPU plugin ("the plugin") gets wrong, with their workarounds."""

from pycomp.passes.to_ngraph.faults import (
    attention,
    compressed,
    convolutions,
    fusions,
    marks,
    memory,
    offsets,
    recurrent,
    resizing,
    shapes,
    special_values,
)

FAULTS = (
    *fusions.FAULTS,
    *convolutions.FAULTS,
    *offsets.FAULTS,
    *special_values.FAULTS,
    *recurrent.FAULTS,
    *resizing.FAULTS,
    *shapes.FAULTS,
    *compressed.FAULTS,
    *attention.FAULTS,
    *memory.FAULTS,
    *marks.FAULTS,
)
