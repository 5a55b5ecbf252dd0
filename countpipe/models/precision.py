"""The precision to train convolutions in."""

import torch


def quickest_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 is twice as quick where the hardware has it, and many times slower where it is emulated."""
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if is_native else torch.float32
