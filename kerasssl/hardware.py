"""What this computer can do. Importing it loads neither Keras nor a backend."""

import os
from functools import cache
from pathlib import Path

_CPU_INFO = Path("/proc/cpuinfo")
_CAPS_BELOW_BFLOAT16 = ("SSE41", "AVX", "AVX2", "AVX2_VNNI", "AVX2_VNNI_2", "AVX512_CORE", "AVX512_CORE_VNNI")


@cache
def cpu_has_bfloat16() -> bool:
    """Whether the CPU multiplies bfloat16 natively (x86 AVX512-BF16 or AMX). Emulated, it is slower than float32.

    Only Linux is asked; elsewhere the answer is no. So it is if the environment keeps oneDNN from those instructions.
    """
    cap = os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA", "")
    if cap.upper() in _CAPS_BELOW_BFLOAT16 or os.environ.get("TF_ENABLE_ONEDNN_OPTS", "").lower() in ("0", "false"):
        return False
    return _CPU_INFO.exists() and not {"avx512_bf16", "amx_bf16"}.isdisjoint(_CPU_INFO.read_text().split())
