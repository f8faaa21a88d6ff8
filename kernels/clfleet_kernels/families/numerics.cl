// Floating-point kernels as a textbook writes them. None is tuned, and none may be.

kernel void sgemm(global const float *a, global const float *b, global float *c, uint n) {
    local float a_tile[TILE][TILE], b_tile[TILE][TILE];
    const uint x = get_local_id(0), y = get_local_id(1);
    const size_t column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (uint start = 0; start < n; start += TILE) {
        a_tile[y][x] = a[row * n + start + x];
        b_tile[y][x] = b[(start + y) * n + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint k = 0; k < TILE; k++) sum += a_tile[y][k] * b_tile[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + column] = sum;
}

// The input has one more row above and below, and the rows join end to start.
kernel void stencil(global const float *in, global float *out) {
    const size_t width = get_global_size(0), cell = get_global_id(1) * width + get_global_id(0);
    global const float *here = in + cell + width;
    out[cell] = 0.5f * here[0] + 0.125f * (here[-1] + here[1] + *(here - width) + here[width]);
}

// Stockham's radix-2 FFT: each group transforms one signal of 2 * GROUP points.
kernel void fft(global const float2 *signals, global const float2 *twiddles,
                global float2 *spectra) {
    local float2 stage[2][2 * GROUP];
    const uint me = get_local_id(0);
    const size_t first = get_group_id(0) * 2 * GROUP;
    stage[0][me] = signals[first + me];
    stage[0][me + GROUP] = signals[first + me + GROUP];
    uint side = 0;
    for (uint span = 1; span <= GROUP; span *= 2, side ^= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        const uint k = me & (span - 1);
        const float2 w = twiddles[k * (GROUP / span)];
        const float2 even = stage[side][me], odd = stage[side][me + GROUP];
        const float2 turned = (float2)(odd.x * w.x - odd.y * w.y, odd.x * w.y + odd.y * w.x);
        stage[side ^ 1][2 * me - k] = even + turned;
        stage[side ^ 1][2 * me - k + span] = even - turned;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    spectra[first + me] = stage[side][me];
    spectra[first + me + GROUP] = stage[side][me + GROUP];
}

// A body is its position and, in w, its mass.
kernel void nbody(global const float4 *bodies, global const float4 *sources, uint count,
                  float softening, global float4 *accelerations) {
    local float4 tile[GROUP];
    const float4 me = bodies[get_global_id(0)];
    float4 pull = 0;
    for (uint start = 0; start < count; start += GROUP) {
        tile[get_local_id(0)] = sources[start + get_local_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint k = 0; k < GROUP; k++) {
            const float dx = tile[k].x - me.x, dy = tile[k].y - me.y, dz = tile[k].z - me.z;
            const float inverse = rsqrt(dx * dx + dy * dy + dz * dz + softening);
            const float strength = tile[k].w * inverse * inverse * inverse;
            pull.x += dx * strength, pull.y += dy * strength, pull.z += dz * strength;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    accelerations[get_global_id(0)] = pull;
}

// Untimed: repeats a block of `rows` rows and `width` columns down a matrix's diagonal.
kernel void repeat_block(global const uint *block_starts, global const uint *block_columns,
                         uint rows, uint width, global uint *starts, global uint *columns) {
    const uint row = get_global_id(0), block = row / rows, base = block * block_starts[rows];
    const uint from = block_starts[row % rows], to = block_starts[row % rows + 1];
    if (row == 0) starts[0] = 0;
    starts[row + 1] = base + to;
    for (uint i = from; i < to; i++) columns[base + i] = block * width + block_columns[i];
}

// Compressed sparse rows, one row per work-item.
kernel void spmv(global const uint *starts, global const uint *columns, global const float *values,
                 global const float *x, global float *y) {
    const size_t row = get_global_id(0);
    float sum = 0;
    for (uint i = starts[row]; i < starts[row + 1]; i++) sum += values[i] * x[columns[i]];
    y[row] = sum;
}

// Diffusion round a ring of LIVE values, all of which stay live throughout.
kernel void registers(global const float *seeds, global float *out, float share, uint rounds) {
    float ring[LIVE];
#pragma unroll
    for (int k = 0; k < LIVE; k++) ring[k] = seeds[get_global_id(0) + k];
    for (uint round = 0; round < rounds; round++) {
        const float first = ring[0];
#pragma unroll
        for (int k = 0; k < LIVE; k++)
            ring[k] += share * ((k + 1 < LIVE ? ring[(k + 1) % LIVE] : first) - ring[k]);
    }
    float sum = 0;
#pragma unroll
    for (int k = 0; k < LIVE; k++) sum += ring[k] * (k + 1);
    out[get_global_id(0)] = sum;
}
