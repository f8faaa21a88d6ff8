// Arithmetic peaks: CHAINS independent chains of x = x * a + b in registers.
//
// VECTOR is the type of a chain, BITS the unsigned type of the same size, LANE and LANE_BITS those
// of one element. The coefficients arrive at run time, so the compiler can shorten nothing, and are
// chosen so that the host knows each chain's exact end.

#if defined(NEEDS_FP64)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#elif defined(NEEDS_FP16)
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif

#define AS(type, value) JOIN(as_, type)(value)

#if defined(STEP_FMA)
#define STEP(x, a, b) x = fma(x, a, b)
#elif defined(STEP_MAD)
#define STEP(x, a, b) x = mad(x, a, b)
#elif defined(STEP_PTX_HALF2)
#define STEP(x, a, b) asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(x) : "r"(a), "r"(b))
#elif defined(STEP_PTX_DOT)
#define STEP(x, a, b) asm("dp4a.u32.u32 %0, %0, %1, %2;" : "+r"(x) : "r"(a), "r"(b))
#elif defined(STEP_DOT)
#define STEP(x, a, b) x = dot(as_uchar4(x), as_uchar4(a)) + b
#else
#define STEP(x, a, b) x = x * a + b
#endif

// A chain of dot products is known only modulo 255.
#if defined(STEP_PTX_DOT) || defined(STEP_DOT)
#define KNOWN(x) (x % 255)
#else
#define KNOWN(x) AS(BITS, x)
#endif

// Left to itself, recent LLVM splits 512-bit vectors in two.
#if defined(__x86_64__) && defined(__clang_major__) && __clang_major__ >= 8
__attribute__((min_vector_width(512)))
#endif
kernel void chains(global const VECTOR *seeds, global BITS *ends, ulong a_bits, ulong b_bits,
                   ulong c_bits, uint rounds) {
    const VECTOR a = (VECTOR)AS(LANE, (LANE_BITS)a_bits);
    const VECTOR b = (VECTOR)AS(LANE, (LANE_BITS)b_bits);
    const VECTOR c = (VECTOR)AS(LANE, (LANE_BITS)c_bits);
    const uint row = (uint)get_global_id(0) % SEED_ROWS;

    VECTOR x[CHAINS];
#pragma unroll
    for (int k = 0; k < CHAINS; k++) x[k] = seeds[k * SEED_ROWS + row];

#pragma unroll 1
    for (uint round = 0; round < rounds; round++) {
#pragma unroll
        for (int pair = 0; pair < PAIRS; pair++) {
#pragma unroll
            for (int k = 0; k < CHAINS; k++) STEP(x[k], a, b);
#pragma unroll
            for (int k = 0; k < CHAINS; k++) STEP(x[k], a, c);
        }
    }

    BITS folded = 0;
#pragma unroll
    for (int k = 0; k < CHAINS; k++) folded = folded * (BITS)3 + KNOWN(x[k]);
    ends[get_global_id(0)] = folded;
}
