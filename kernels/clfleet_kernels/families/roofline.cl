// Loads CHAINS vectors at a time from main memory, and takes each word through 2 * PAIRS * rounds
// multiply-adds. As in compute.cl, each pair adds one to a whole number.

kernel void roofline(global const floatN *data, global uint *sums, uint offset, float a, float b,
                     float c, uint rounds) {
    data += offset / WIDTH + get_group_id(0) * (GROUP * CHAINS * LOADS) + get_local_id(0);
    uintN sum = 0;
    for (uint load = 0; load < LOADS; load++, data += GROUP * CHAINS) {
        floatN x[CHAINS];
#pragma unroll
        for (int k = 0; k < CHAINS; k++) x[k] = data[k * GROUP];
        for (uint round = 0; round < rounds; round++) {
#pragma unroll
            for (int step = 0; step < 2 * PAIRS; step++) {
#pragma unroll
                for (int k = 0; k < CHAINS; k++) x[k] = x[k] * a + (step % 2 ? c : b);
            }
        }
#pragma unroll
        for (int k = 0; k < CHAINS; k++) sum += as_uintN(x[k]);
    }
    sums[get_global_id(0)] = SUM_LANES(sum);
}
