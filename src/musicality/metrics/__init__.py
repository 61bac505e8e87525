"""Pure scoring functions. The reference comes first, and times are in seconds.

Import each from its module: two share their module's name, so none is re-exported here.
"""
