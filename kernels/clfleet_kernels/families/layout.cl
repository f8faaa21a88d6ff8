// The first three moments along each spectrum of a cube of CHANNELS planes.

#define MOMENTS(type, load)                               \
    type m0 = 0, m1 = 0, m2 = 0;                          \
    for (uint channel = 0; channel < CHANNELS; channel++) { \
        const type value = load;                          \
        const float x = channel;                          \
        m0 += value;                                      \
        m1 += value * x;                                  \
        m2 += value * (x * x);                            \
    }                                                     \
    zeroth[me] = m0;                                      \
    first[me] = m1;                                       \
    second[me] = m2;

// Stored plane by plane: neighbouring work-items read neighbouring words.
kernel void planes_x1(global const float *cube, global float *zeroth, global float *first,
                      global float *second) {
    const size_t me = get_global_id(0);
    MOMENTS(float, cube[channel * get_global_size(0) + me])
}

kernel void planes_x16(global const float16 *cube, global float16 *zeroth, global float16 *first,
                       global float16 *second) {
    const size_t me = get_global_id(0);
    MOMENTS(float16, cube[channel * get_global_size(0) + me])
}

// Stored spectrum by spectrum: each work-item reads consecutive words.
kernel void spectra(global const float *cube, global float *zeroth, global float *first,
                    global float *second) {
    const size_t me = get_global_id(0);
    MOMENTS(float, cube[me * CHANNELS + channel])
}
