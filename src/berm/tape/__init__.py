"""Values and gradients of any formula in `berm.maths`, at the speed of compiled code and with nothing to compile.

A formula is traced into a graph, differentiated in reverse mode, and listed as instructions on vectors. One
interpreter, which Numba compiles once and keeps on disk, runs them.
"""
