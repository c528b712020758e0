"""Tables in and out: reading, fitting variables to columns, encoding, and writing."""

import os
from contextlib import suppress

with suppress(ImportError):
    import resource

    # Arrow's own allocator reserves a gigabyte of addresses, which `ulimit -v` counts as used.
    if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
