// Sums of GROUP words each, one word per work-item: the same job done in four ways.

#if defined(WORK_GROUP)

kernel void work_group(global const uint *data, global uint *sums) {
    const uint sum = work_group_reduce_add(data[get_global_id(0)]);
    if (get_local_id(0) == 0) sums[get_group_id(0)] = sum;
}

#elif defined(SUB_GROUP)

#ifdef cl_khr_subgroups
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#endif

kernel void sub_group(global const uint *data, global uint *sums) {
    local uint partial[GROUP];
    const uint sum = sub_group_reduce_add(data[get_global_id(0)]);
    if (get_sub_group_local_id() == 0) partial[get_sub_group_id()] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        uint total = 0;
        for (uint i = 0; i < get_num_sub_groups(); i++) total += partial[i];
        sums[get_group_id(0)] = total;
    }
}

#else

kernel void local_tree(global const uint *data, global uint *sums) {
    local uint partial[GROUP];
    const uint me = get_local_id(0);
    partial[me] = data[get_global_id(0)];
    for (uint reach = GROUP / 2; reach > 0; reach /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < reach) partial[me] += partial[me + reach];
    }
    if (me == 0) sums[get_group_id(0)] = partial[0];
}

kernel void local_atomic(global const uint *data, global uint *sums) {
    local uint sum;
    if (get_local_id(0) == 0) sum = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&sum, data[get_global_id(0)]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) sums[get_group_id(0)] = sum;
}

// Each group's running sums, by doubling the reach at every step.
kernel void scan(global const uint *data, global uint *running) {
    local uint partial[2][GROUP];
    const uint me = get_local_id(0);
    uint side = 0;
    partial[0][me] = data[get_global_id(0)];
    for (uint reach = 1; reach < GROUP; reach *= 2, side ^= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        partial[side ^ 1][me] = partial[side][me] + (me >= reach ? partial[side][me - reach] : 0);
    }
    running[get_global_id(0)] = partial[side][me];
}

#endif
