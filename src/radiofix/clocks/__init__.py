"""Wrong clocks, in a recording and in a stream. No time rests on one clock alone.

Any anchor's clock can be wrong, and any device's, and the host's. So a time that is out of step
with the rest counts only if it has lasted, and if more clocks speak for it than against.
"""
