// Integer kernels as programs write them. None is tuned, and none may be.

kernel void histogram(global const uchar4 *pixels, global uint *bins) {
    local uint own[256];
    const uint me = get_local_id(0), group = get_local_size(0);
    for (uint bin = me; bin < 256; bin += group) own[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint k = 0; k < COUNT; k++) {
        const uchar4 pixel = pixels[(get_group_id(0) * COUNT + k) * group + me];
        atomic_inc(&own[pixel.x]);
        atomic_inc(&own[pixel.y]);
        atomic_inc(&own[pixel.z]);
        atomic_inc(&own[pixel.w]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint bin = me; bin < 256; bin += group) atomic_add(&bins[bin], own[bin]);
}

// Folds the two halves of a 64-bit product together, round after round.
kernel void hash(global const uint *keys, global uint *hashes, uint factor) {
    uint x = keys[get_global_id(0)];
    for (uint round = 0; round < ROUNDS; round++) x = (mul_hi(x, factor) ^ x * factor) + round;
    hashes[get_global_id(0)] = x;
}

kernel void copy_int(global const uint *in, global uint *out) {
    const int i = get_global_id(0);
    out[i] = in[i];
}

kernel void copy_size_t(global const uint *in, global uint *out) {
    const size_t i = get_global_id(0);
    out[i] = in[i];
}
