"""Questions about the whole program that rules ask of a value of the `onnx` dialect.

`steps`: does a step follow? `ranges`: what can it hold? `storage`: how is a weight stored?
Each answers in time linear in the program, at any depth, and is cautious where it cannot tell.
"""
