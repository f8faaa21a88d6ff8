// Each warp adds A * B to each of TILES accumulators, round after round, through NVIDIA's inline
// PTX. The host lays the operands out as the instruction wants them: four registers of A per lane,
// and two of each B.

#if defined(FP16)
#define INSTRUCTION "m16n8k16.row.col.f32.f16.f16.f32"
#elif defined(BF16)
#define INSTRUCTION "m16n8k16.row.col.f32.bf16.bf16.f32"
#elif defined(TF32)
#define INSTRUCTION "m16n8k8.row.col.f32.tf32.tf32.f32"
#else
#define INSTRUCTION "m16n8k32.row.col.s32.s8.s8.s32"
#endif

#ifdef INT8
typedef int4 sum4;
#define SUM "+r"
#else
typedef float4 sum4;
#define SUM "+f"
#endif

kernel void multiply(global const uint4 *as, global const uint2 *bs, global sum4 *sums,
                     uint rounds) {
    const uint lane = get_local_id(0) % 32;
    const uint4 a = as[lane];
    uint2 b[TILES];
    sum4 d[TILES];
#pragma unroll
    for (int t = 0; t < TILES; t++) b[t] = bs[t * 32 + lane], d[t] = 0;

    for (uint round = 0; round < rounds; round++) {
#pragma unroll
        for (int k = 0; k < DEPTH * TILES; k++) {
            const int t = k % TILES;
            asm volatile("mma.sync.aligned." INSTRUCTION
                         " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                         : SUM(d[t].x), SUM(d[t].y), SUM(d[t].z), SUM(d[t].w)
                         : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b[t].x), "r"(b[t].y));
        }
    }

    sum4 total = 0;
#pragma unroll
    for (int t = 0; t < TILES; t++) total += d[t];
    sums[get_global_id(0)] = total;
}
