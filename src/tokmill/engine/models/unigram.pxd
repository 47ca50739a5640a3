from tokmill.engine.layout cimport u64

# The best way to reach a position.
ctypedef struct Step:
    double score
    u64 link  # where the last token starts, and in the upper half its value
ctypedef Step* StepPtr
