// Reading main memory in the orders that programs do. Each work-item adds up COUNT elements, and
// neighbouring work-items take neighbouring ones.

size_t element(uint k) {
    return (get_group_id(0) * COUNT + k) * get_local_size(0) + get_local_id(0);
}

kernel void linear(global const uintN *data, global uint *sums, uint offset) {
    uintN sum = 0;
#pragma unroll
    for (uint k = 0; k < COUNT; k++) sum += data[offset / WIDTH + element(k)];
    sums[get_global_id(0)] = SUM_LANES(sum);
}

kernel void strided(global const uint *data, global uint *sums, uint offset, uint skew,
                    uint stride) {
    uint sum = 0;
#pragma unroll
    for (uint k = 0; k < COUNT; k++) sum += data[offset + skew + element(k) * stride];
    sums[get_global_id(0)] = sum;
}

// The data repeats every PERIOD words. The element fixes the place in the period, and so the
// value; a hash that differs in each launch picks which of the periods it comes from.
kernel void scattered(global const uint *data, global uint *sums, uint salt, uint periods) {
    uint sum = 0;
#pragma unroll
    for (uint k = 0; k < COUNT; k++) {
        const uint i = element(k);
        uint hash = (i ^ salt) * 2654435761u;
        hash = (hash ^ hash >> 15) * 2246822519u;
        sum += data[(size_t)((hash >> 16) * periods >> 16) * PERIOD + i % PERIOD * LEAP % PERIOD];
    }
    sums[get_global_id(0)] = sum;
}
