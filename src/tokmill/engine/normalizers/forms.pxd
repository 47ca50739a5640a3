from tokmill.engine.layout cimport Flag, u32

# One character of a decomposed run.
ctypedef struct Part:
    u32 code
    u32 rank  # its combining class
    u32 index
    Flag consumes  # it is the first of its source character's parts
    u32 start  # its source, once the run is in order
    u32 end
ctypedef Part* PartPtr
