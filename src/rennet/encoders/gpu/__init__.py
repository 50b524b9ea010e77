"""Making an encoder's input fast enough to keep a CUDA GPU busy.

Start with `feeding`, which shares a batch's files among three decoders: the GPU's (`nvjpeg`), the
calling thread's (`framing`), and a helper process.
"""
