"""Where models run, and in what precision."""

from dataclasses import dataclass, replace
from functools import cache

import psutil
import torch
from torch import Tensor, nn

from rennet.base.errors import first_line
from rennet.base.progress import note
from rennet.base.workers import core_count

# Images that are embedded together. A CPU is fastest while they fit in a core's cache.
# Each of a GPU's kernels waits for the GIL, so a larger batch has fewer waits.
CPU_BATCH, GPU_BATCH = 8, 128
# A loader process holds 0.4 GB, so together they take at most a fifth of the memory.
MOST_LOADERS, MEMORY_PER_LOADER = 16, 2 * 10**9


@dataclass(frozen=True)
class Device:
    """A torch device, `where`, and the `dtype` that is fastest on it."""

    where: torch.device
    dtype: torch.dtype
    name: str

    @property
    def batch(self) -> int:
        return CPU_BATCH if self.where.type == "cpu" else GPU_BATCH

    @property
    def loaders(self) -> int:
        """How many processes decode training images. On a CPU 0: the network needs every core."""
        if self.where.type == "cpu":
            return 0
        fit_in_memory = int(psutil.virtual_memory().total) // MEMORY_PER_LOADER
        return min(core_count() - 1, fit_in_memory, MOST_LOADERS)

    @property
    def layout(self) -> torch.memory_format:
        """Channels-last is faster, but on MPS some layers' gradients fail with it."""
        return torch.contiguous_format if self.where.type == "mps" else torch.channels_last

    def in_float32(self) -> "Device":
        return replace(self, dtype=torch.float32)

    def place(self, network: nn.Module) -> None:
        network.to(self.where, memory_format=self.layout)  # type: ignore[call-overload]

    def as_images(self, pixels: Tensor) -> Tensor:
        """Permute (images, height, width, 3) to a network's (images, 3, height, width)."""
        return pixels.permute(0, 3, 1, 2).contiguous(memory_format=self.layout)

    def pin(self, tensor: Tensor) -> Tensor:
        return tensor.pin_memory() if self.where.type == "cuda" else tensor

    def send(self, tensor: Tensor) -> Tensor:
        """Copy to the device. Only CUDA may do so asynchronously: MPS could read freed memory."""
        return tensor.to(self.where, non_blocking=self.where.type == "cuda")

    def autocast(self) -> torch.autocast:
        mixed = self.dtype != torch.float32
        return torch.autocast(self.where.type, self.dtype if mixed else None, enabled=mixed)


PLAIN_CPU = Device(torch.device("cpu"), torch.float32, "CPU")


def is_out_of_memory(error: RuntimeError) -> bool:
    """Whether a device ran out of memory. Only CUDA has an exception type for that."""
    in_message = "out of memory" in str(error) or "can't allocate memory" in str(error)
    return in_message or isinstance(error, torch.OutOfMemoryError)


def best_device() -> Device:
    """CUDA, then MPS, then the CPU. 16-bit arithmetic is used only where the hardware has it."""
    if torch.cuda.is_available() and _cuda_works():
        bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
        dtype = torch.bfloat16 if bf16 else torch.float16
        return Device(torch.device("cuda"), dtype, torch.cuda.get_device_name())
    if torch.backends.mps.is_available():
        return Device(torch.device("mps"), torch.float32, "MPS")
    flags = torch.cpu.get_capabilities()
    dtype = torch.bfloat16 if flags.get("avx512_bf16") or flags.get("amx_bf16") else torch.float32
    return Device(torch.device("cpu"), dtype, str(flags.get("cpu_name", "CPU")))


@cache
def _cuda_works() -> bool:
    """Try a convolution and a product, since torch also lists a GPU that it has no kernels for."""
    try:
        ones = torch.ones(1, 1, 2, 2, device="cuda")
        (nn.functional.conv2d(ones, ones) @ ones[..., :1, :]).cpu()
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        if isinstance(error, RuntimeError) and is_out_of_memory(error):
            return True  # It works but is full, which the real work will report.
        note(
            f"PyTorch {torch.__version__} can't use this GPU, so models run on the CPU: "
            f"{first_line(error)}\nTo use the GPU, install a build of PyTorch that supports it."
        )
        return False
    return True
