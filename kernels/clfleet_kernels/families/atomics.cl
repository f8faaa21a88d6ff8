// Each work-item makes COUNT additions. `mask` arrives at run time, so that the compiler cannot
// see when all go to one counter, and merge them.

kernel void in_global(global uint *counters, uint mask) {
    const uint me = get_global_id(0);
    for (uint k = 0; k < COUNT; k++) atomic_add(&counters[(me + k * 32) & mask], k + 1);
}

kernel void in_local(global uint *totals, uint mask) {
    local uint counters[GROUP];
    const uint me = get_local_id(0);
    counters[me] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint k = 0; k < COUNT; k++) atomic_add(&counters[(me + k * 32) & mask], k + 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    totals[get_global_id(0)] = counters[me];
}
