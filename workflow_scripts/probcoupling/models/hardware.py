"""Where a model runs, and in which precision. Choosing a CPU imports no torch."""

import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from probcoupling.errors import InputError, require

if TYPE_CHECKING:
    import torch

Device = Literal["auto", "cpu", "cuda"]
Precision = Literal["auto", "float32", "bfloat16"]

OLDER_DRIVERS = "https://download.pytorch.org/whl/cu126"
"""PyTorch's index of builds for CUDA 12.6, which also run on a V100."""


@dataclass(frozen=True)
class Hardware:
    device: Literal["cpu", "cuda"]
    precision: Literal["float32", "bfloat16"]
    """That of activations and matrix products. Trained weights and softmaxes are always float32."""

    @property
    def dtype(self) -> "torch.dtype":
        import torch

        return getattr(torch, self.precision)

    @property
    def gpus(self) -> int:
        import torch

        return torch.cuda.device_count() if self.device == "cuda" else 0

    def place(self, index: int = 0) -> "torch.device":
        """A GPU is always named with its index, as threads that load weights default to GPU 0."""
        import torch

        return torch.device("cuda", index) if self.device == "cuda" else torch.device("cpu")


CPU = Hardware("cpu", "float32")
"""The reference that other hardware is held to."""


def choose_hardware(device: Device = "auto", precision: Precision = "auto") -> Hardware:
    """`auto` is a GPU if torch sees one, and bfloat16 if the device has it natively."""
    require(device in ("auto", "cpu", "cuda"), f"`device` is auto, cpu or cuda, not {device!r}.")
    require(
        precision in ("auto", "float32", "bfloat16"),
        f"`precision` is auto, float32 or bfloat16, not {precision!r}.",
    )
    if device == "auto":
        import torch

        device = "cuda" if torch.cuda.is_available() else "cpu"
    native = cpu_has_bfloat16() if device == "cpu" else _working_gpu_has_bfloat16()
    if precision == "auto":
        precision = "bfloat16" if native else "float32"
    require(
        native or device == "cpu" or precision == "float32",
        "`precision` is bfloat16, which this GPU does not have. Use `auto` or `float32`.",
    )
    return Hardware(device, precision)


@cache
def cpu_has_bfloat16() -> bool:
    """Without these instructions, a bfloat16 product is over 100 times slower than in float32."""
    info = Path("/proc/cpuinfo")
    return info.exists() and bool({"avx512_bf16", "amx_bf16"} & set(info.read_text().split()))


def _working_gpu_has_bfloat16() -> bool:
    """Raises unless torch can compute on the GPU. A job must not hold one and use the CPU."""
    import torch

    # torch reports an old driver or an unsupported card in a warning.
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        try:
            torch.ones(1, device="cuda").add(1).item()
        except (AssertionError, RuntimeError) as error:
            causes = [str(error), *(str(warning.message) for warning in warned)]
            cause = " ".join(text.strip().partition("\n")[0] for text in dict.fromkeys(causes))
            release = torch.__version__.partition("+")[0]
            raise InputError(
                f"This job was given a GPU, but torch {torch.__version__} cannot use it: {cause}\n"
                "For a driver older than 580, or a V100, install torch's CUDA 12 build:\n"
                f"  pip install --force-reinstall torch=={release} --index-url {OLDER_DRIVERS}\n"
                "To run without a GPU, set `device: cpu`."
            ) from None
    return torch.cuda.is_bf16_supported(including_emulation=False)
