"""How the solvers' loops are compiled, and the small pieces that they share."""

from math import prod
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import get_cython_function_address, intrinsic, register_jitable

from steadfair.core.compiled import cached_njit

FAR = 1e30
INDEX = 2**16 - 1  # the bits of a `key` that hold the index
BLOCK = 8  # doubles in a cache line

# The loops allocate nothing, so they need no reference counts. Sums may be reordered, which lets
# them vectorise.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"nnan", "nsz", "arcp", "contract", "reassoc"},
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}


class _Unoptimised(JITCodeLibrary):
    """Code that only runs as a part of an entry, which optimises and assembles it once.

    numba would do both again at each level of calls.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        whole: Any = self._final_module
        self._final_module: Any = whole.clone()
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"  # LLVM makes no machine code for these
        super()._finalize_final_module()
        self._final_module = whole


class _InnerCompiler(Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _Unoptimised(self.state.targetctx.codegen(), "inner")
        return super().define_pipelines()


# Cached within its entry. njit would also compile it again for each constant that it is passed.
inner = register_jitable(pipeline_class=_InnerCompiler, **_OPTIONS)
entry = cached_njit(nogil=True, **_OPTIONS)


def blas(name: str, arguments: int) -> Any:
    """SciPy's BLAS under a fixed symbol. np.dot cannot add in place or work on part of an array."""
    address = get_cython_function_address("scipy.linalg.cython_blas", name)
    binding.add_symbol(f"steadfair_{name}", address)
    return types.ExternalFunction(f"steadfair_{name}", types.void(*[types.uintp] * arguments))


def _add_block(_: Any, target: Any, source: Any, start: Any, step: Any) -> Any:
    """target[start : start + BLOCK] += step·source[the same]. numba would not vectorise so few."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        kind = ir.VectorType(ir.DoubleType(), BLOCK)
        to, of = (
            builder.bitcast(
                builder.gep(context.make_array(array)(context, builder, value).data, [values[2]]),
                kind.as_pointer(),
            )
            for array, value in zip(signature.args[:2], values[:2], strict=True)
        )
        steps = kind(None)
        for lane in range(BLOCK):
            steps = builder.insert_element(steps, values[3], ir.IntType(32)(lane))
        change = builder.fmul(steps, builder.load(of, align=8))
        builder.store(builder.fadd(builder.load(to, align=8), change), to, align=8)

    return types.void(target, source, types.intp, types.float64), emit


add_block: Any = intrinsic(_add_block)


@inner
def key(score: float, i: int) -> int:
    """Orders by a score ≥ 0 and carries i along, so that an argmax is one vectorised maximum."""
    return int(np.float64(score).view(np.int64) & ~INDEX) | i


@inner
def dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@inner
def has_nan(a: np.ndarray) -> bool:
    """The loops assume that there is no NaN, so only its bits would show one."""
    return bool(np.float64(dot(a, a)).view(np.int64) >> 52 & 2047 == 2047)


def aligned(*shape: int, dtype: type = float) -> np.ndarray:
    """Zeros that start at a cache line, and are followed by room to end the last one."""
    size = prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 128, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].view(dtype).reshape(shape)
