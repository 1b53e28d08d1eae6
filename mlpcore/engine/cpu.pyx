"""Which instruction sets this processor and operating system can run."""
from libc.stdint cimport uint32_t


cdef extern from "cpu.h":
    ctypedef struct Leaf:
        uint32_t eax, ebx, ecx, edx

    Leaf read_leaf(uint32_t number, uint32_t subleaf)
    uint32_t read_xcr0()
    bint saves_avx512_on_demand()
    bint has_arm_dot_product()


cdef bint has(uint32_t register, tuple bits):
    return all([register >> bit & 1 for bit in bits])


def features():
    """Those of "avx2", "avx512", "avx512_vnni", "avx512_bf16", "avx_vnni", "amd" and "dotprod" that hold here.

    An instruction set counts only if the operating system saves its registers.
    """
    cdef Leaf basic = read_leaf(1, 0), extended = read_leaf(7, 0)
    cdef uint32_t newer = read_leaf(7, 1).eax if extended.eax >= 1 else 0
    cdef uint32_t saved = read_xcr0() if has(basic.ecx, (27,)) else 0  # OSXSAVE
    avx2 = (
        has(saved, (1, 2))  # XMM and YMM registers
        and has(basic.ecx, (12, 28))  # FMA, AVX
        and has(extended.ebx, (3, 5, 8))  # BMI1, AVX2, BMI2
    )
    avx512 = (
        avx2
        and has(extended.ebx, (16, 17, 30, 31))  # F, DQ, BW, VL
        and (has(saved, (5, 6, 7)) or saves_avx512_on_demand())  # mask and ZMM registers
    )
    found = {
        "avx2": avx2,
        "avx512": avx512,
        "avx512_vnni": avx512 and has(extended.ecx, (11,)),
        "avx512_bf16": avx512 and has(newer, (5,)),
        "avx_vnni": avx2 and has(newer, (4,)),
        "amd": read_leaf(0, 0).ebx == int.from_bytes(b"Auth", "little"),  # of "AuthenticAMD"
        "dotprod": has_arm_dot_product(),
    }
    return frozenset([name for name in found if found[name]])


def runnable():
    """The builds of the engine that would run here, slowest first."""
    return ["baseline"] + [isa for isa in ("avx2", "avx512") if isa in features()]
