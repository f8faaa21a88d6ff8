// Reads blocks of GROUP * RUN vectors round and round. A group starts `lead` blocks after the one
// before it and advances by `stride`, within `span` blocks that begin `share` after that one's.

kernel void cycle(global const uintN *data, global uint *sums, uint share, uint span, uint lead,
                  uint stride, uint steps) {
    data += (size_t)get_group_id(0) * share * (GROUP * RUN) + get_local_id(0);
    uint block = (uint)get_group_id(0) * lead % span;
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
        block += stride;
        if (block >= span) block -= span;
    }
    sums[get_global_id(0)] = SUM_LANES(a + b + c + d);
}
