// Main-memory peaks. A group owns one contiguous block, in which each work-item handles COUNT
// vectors. The block is walked as STREAMS parts at once, to keep more of a CPU's prefetchers busy.
// With a GROUP of 1 a work-item's vectors are contiguous; with a large one, neighbours' are.

#define FOR_EACH(i)                                                                      \
    const size_t first = get_group_id(0) * (GROUP * COUNT) + get_local_id(0);            \
    for (uint row = 0; row < COUNT / STREAMS; row++)                                     \
        _Pragma("unroll") for (size_t part = 0, i = first + row * GROUP; part < STREAMS; \
                               part++, i += GROUP * (COUNT / STREAMS))

// An ordinary store makes a CPU read the line first.
#if BYPASS
#define STORE(array, i, value) __builtin_nontemporal_store(value, array + i)
#else
#define STORE(array, i, value) array[i] = value
#endif

// A few counters that stay in cache: even a trickle of writes slows memory's reads.
#define KEEP(sum) atomic_add(&sums[get_global_id(0) % SUMS], SUM_LANES(sum))

kernel void read(global const uintN *restrict a, global uint *restrict sums) {
    uintN sum = 0;
    FOR_EACH(i) sum += a[i];
    KEEP(sum);
}

// Noise, from no memory but `lanes`. It repeats every PERIOD vectors.
kernel void write(global const uintN *restrict lanes, global uintN *restrict c) {
    const uintN odd = *lanes;
    FOR_EACH(i) {
        const uint phase = (uint)i % PERIOD + 1;
        STORE(c, i, odd * (phase * phase * 2654435761u >> 7 | 1));
    }
}

kernel void copy(global const floatN *restrict a, global floatN *restrict c) {
    FOR_EACH(i) STORE(c, i, a[i]);
}

kernel void scale(global const floatN *restrict a, global floatN *restrict c, float factor) {
    FOR_EACH(i) STORE(c, i, factor * a[i]);
}

kernel void add(global const floatN *restrict a, global const floatN *restrict b,
                global floatN *restrict c) {
    FOR_EACH(i) STORE(c, i, a[i] + b[i]);
}

kernel void triad(global const floatN *restrict a, global const floatN *restrict b,
                  global floatN *restrict c, float factor) {
    FOR_EACH(i) STORE(c, i, a[i] + factor * b[i]);
}

// In integers, whose sum is exact in any order.
kernel void inner_product(global const uintN *restrict a, global const uintN *restrict b,
                          global uint *restrict sums) {
    uintN sum = 0;
    FOR_EACH(i) sum += a[i] * b[i];
    KEEP(sum);
}
