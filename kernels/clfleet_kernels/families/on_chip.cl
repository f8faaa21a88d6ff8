// Reading one small table from local memory, from global memory (where it stays in the L1 cache)
// and from constant memory. Work-items start `stride` elements apart: 0 is a broadcast, 1 is
// linear, and more makes bank conflicts. `advance` comes at run time, so no load can be reused.

#define LENGTH (SPAN + READS * ROW)

#define READ(table, stride)                                              \
    uintN even = 0, odd = 0;                                             \
    uint start = get_local_id(0) * (stride);                             \
    for (uint round = 0; round < rounds; round++, start += advance) {    \
        const size_t first = start % SPAN;                               \
        _Pragma("unroll") for (uint k = 0; k < READS; k += 2) {          \
            even += table[first + k * ROW];                              \
            odd += table[first + (k + 1) * ROW];                         \
        }                                                                \
    }                                                                    \
    sums[get_global_id(0)] = SUM_LANES(even + odd);

#define READER(name, space) \
    kernel void name(space const uintN *table, global uint *sums, uint stride, uint advance, uint rounds)

#define COPY_TO_LOCAL                                                                   \
    local uintN copy[LENGTH];                                                           \
    for (uint i = get_local_id(0); i < LENGTH; i += get_local_size(0)) copy[i] = table[i]; \
    barrier(CLK_LOCAL_MEM_FENCE);

READER(local_broadcast, global) { COPY_TO_LOCAL READ(copy, 0) }
READER(local_linear, global) { COPY_TO_LOCAL READ(copy, 1) }
READER(local_strided, global) { COPY_TO_LOCAL READ(copy, stride) }
READER(l1_broadcast, global) { READ(table, 0) }
READER(l1_linear, global) { READ(table, 1) }
READER(constant_broadcast, constant) { READ(table, 0) }
READER(constant_linear, constant) { READ(table, 1) }
