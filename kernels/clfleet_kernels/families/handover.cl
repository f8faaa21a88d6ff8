// Reads all of a buffer, so that none of its hand-over can be put off.
kernel void consume(global const uint4 *data, global uint *sums) {
    data += get_group_id(0) * get_local_size(0) * COUNT + get_local_id(0);
    uint4 sum = 0;
    for (uint k = 0; k < COUNT; k++) sum += data[k * get_local_size(0)];
    sums[get_global_id(0)] = sum.x + sum.y + sum.z + sum.w;
}
