"""Run trained networks on the CPU, without torch.

A folded network computes the same function as its module in `hsgeo.ops.layers`, with consecutive
linear layers multiplied into one. All its layers run on one tile of pixels before the next.
"""
