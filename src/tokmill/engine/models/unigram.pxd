from tokmill.engine.layout cimport u32

# The best way to reach a position.
ctypedef struct Step:
    double score
    u32 start  # of the last token
    u32 value  # its id + 1, or 0 if it is unknown
ctypedef Step* StepPtr
