// Reads `steps` consecutive blocks of GROUP * RUN vectors, going round a ring of `span` blocks.
// Either each group has a ring of its own, `share` blocks after the last one's, or all have the
// same and each starts `lead` blocks after the last.

kernel void cycle(global const uintN *data, global uint *sums, uint share, uint span, uint lead,
                  uint steps) {
    data += (size_t)get_group_id(0) * share * (GROUP * RUN) + get_local_id(0);
    uint block = get_group_id(0) * lead % span;
    uintN a = 0, b = 0, c = 0, d = 0;
    for (uint step = 0; step < steps; step++) {
        global const uintN *rows = data + (size_t)block * (GROUP * RUN);
#pragma unroll
        for (uint k = 0; k < RUN; k += 4) {
            a += rows[k * GROUP];
            b += rows[(k + 1) * GROUP];
            c += rows[(k + 2) * GROUP];
            d += rows[(k + 3) * GROUP];
        }
        if (++block == span) block = 0;
    }
    atomic_add(&sums[get_global_id(0) % SUMS], SUM_LANES(a + b + c + d));
}
