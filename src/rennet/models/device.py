"""Where models run, and in what precision."""

from dataclasses import dataclass

import torch

from rennet.base.workers import core_count

# Images that are embedded together. A CPU is fastest while they fit in a core's cache.
CPU_BATCH, GPU_BATCH = 8, 64


@dataclass(frozen=True)
class Device:
    """`where` the tensors live, and the `dtype` of the arithmetic that is fastest there.

    An `x86` CPU has oneDNN's fused kernels, and with `eight_bit` its integer ones are the fastest.
    """

    where: torch.device
    dtype: torch.dtype
    name: str
    x86: bool = False
    eight_bit: bool = False

    @property
    def batch(self) -> int:
        return CPU_BATCH if self.where.type == "cpu" else GPU_BATCH

    @property
    def loaders(self) -> int:
        """On a CPU the network needs every core. Elsewhere the cores are there to feed it."""
        return 0 if self.where.type == "cpu" else min(core_count() - 1, 16)

    def autocast(self) -> torch.autocast:
        mixed = self.dtype != torch.float32
        return torch.autocast(self.where.type, self.dtype if mixed else None, enabled=mixed)


def is_out_of_memory(error: RuntimeError) -> bool:
    """Only CUDA has an exception of its own for it."""
    said = "out of memory" in str(error) or "can't allocate memory" in str(error)
    return said or isinstance(error, torch.OutOfMemoryError)


def best_device() -> Device:
    """CUDA, then MPS, then the CPU. 16-bit arithmetic is used only where the hardware has it."""
    if torch.cuda.is_available():
        bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
        dtype = torch.bfloat16 if bf16 else torch.float16
        return Device(torch.device("cuda"), dtype, torch.cuda.get_device_name())
    if torch.backends.mps.is_available():
        return Device(torch.device("mps"), torch.float32, "MPS")
    can = torch.cpu.get_capabilities()
    dtype = torch.bfloat16 if can.get("avx512_bf16") or can.get("amx_bf16") else torch.float32
    x86 = bool(can.get("avx2")) and torch.backends.mkldnn.is_available()
    # Without VNNI, 8-bit products overflow. With AMX, bf16 is too fast for rounding to pay.
    eight_bit = bool(can.get("avx512_vnni") or can.get("avx_vnni")) and not can.get("amx_bf16")
    eight_bit &= x86 and hasattr(torch.ops.onednn, "qlinear_prepack")
    return Device(torch.device("cpu"), dtype, str(can.get("cpu_name", "CPU")), x86, eight_bit)
