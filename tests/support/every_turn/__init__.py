"""The parts of the stateful test that every turn is accounted for.

`story` draws `steps` from a seed and takes them on a `rig`: a daemon that calls a `workshop`. After each, the `model`
says which turns are due by the `timings`, and `checks` holds the daemon's report against both.
"""
