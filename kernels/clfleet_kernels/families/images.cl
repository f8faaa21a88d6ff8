// Each work-item adds up the bits of a column of COUNT texels.
kernel void sample(read_only image2d_t image, global uint *sums) {
    const sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
    const int x = get_global_id(0), y = get_global_id(1);
    uint4 sum = 0;
    for (int k = 0; k < COUNT; k++)
        sum += as_uint4(read_imagef(image, nearest, (int2)(x, y * COUNT + k)));
    sums[y * get_global_size(0) + x] = sum.x + sum.y + sum.z + sum.w;
}
