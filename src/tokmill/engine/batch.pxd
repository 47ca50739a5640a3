from tokmill.engine.buffer cimport Memory
from tokmill.engine.crew cimport Crew
from tokmill.engine.encoded cimport Encoded
from tokmill.engine.layout cimport Flag, Size, Source, SourcePtr, Status, WorkPtr, u64
from tokmill.engine.stage cimport Stage
from tokmill.engine.template cimport Template

cdef enum:
    # About how many characters make a unit of work.
    UNIT_SIZE = 1 << 15

# A text, or a stretch of one between seams.
ctypedef struct Part:
    Source source
    Size start
    Size end
    Size number
    Size reach  # the tokens in its unit up to its end
ctypedef Part* PartPtr

cdef class Task:
    cdef Stage stage
    cdef Flag has_seams
    cdef Template template
    cdef Encoded result
    cdef Size limit
    cdef Flag from_end
    cdef u64 seed
    cdef object on_progress
    cdef Size seam_from(self, SourcePtr source, Size position) noexcept nogil
    cdef Status encode(self, WorkPtr work, PartPtr part) except? -1 nogil
    cdef Status feed_start(self, WorkPtr work, PartPtr part) except? -1 nogil
    cdef Status feed_end(self, WorkPtr work, PartPtr part) except? -1 nogil

cdef class Batch(Crew):
    cdef Task task
    cdef Size number
    cdef list owners
    cdef Memory parts
    cdef Memory unit_ends
    cdef Memory places
    cdef Size open_weight
    cdef Size weight
    cdef Batch add(self, SourcePtr source, object owner)
    cdef Status close_unit(self) except? -1
    cdef Encoded finish(self)

cdef Status open_text(WorkPtr work, Template template) except? -1 nogil
cdef Status close_text(WorkPtr work, Template template, Size before) except? -1 nogil
