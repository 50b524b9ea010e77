"""Where models run, and in what precision."""

from dataclasses import dataclass

import torch


@dataclass(frozen=True)
class Device:
    """`where` the tensors live, and the `dtype` of the arithmetic that is fastest there."""

    where: torch.device
    dtype: torch.dtype
    name: str

    def autocast(self) -> torch.autocast:
        mixed = self.dtype != torch.float32
        return torch.autocast(self.where.type, self.dtype if mixed else None, enabled=mixed)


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
    return Device(torch.device("cpu"), dtype, str(can.get("cpu_name", "CPU")))
