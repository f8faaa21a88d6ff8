// Filling and checking large arrays. Each work-item takes 16 words. A table holds one period and
// then 16 words of the next, so that a load which starts inside the period never has to wrap.

size_t first_word(void) { return get_global_id(0) * 16; }

// In 64 bits: Intel's CPU runtime 2025.0 gets a 32-bit remainder wrong on Zen 5.
uint phase(uint period) { return first_word() % period; }

kernel void fill(global uint *array, ulong words, uint value) {
    const size_t first = first_word();
    if (first + 16 <= words)
        ((global uint16 *)array)[get_global_id(0)] = value;
    else
        for (size_t i = first; i < words; i++) array[i] = value;
}

kernel void tile(global uint *array, ulong words, global const uint *table, uint period) {
    const size_t first = first_word();
    table += phase(period);
    if (first + 16 <= words)
        ((global uint16 *)array)[get_global_id(0)] = vload16(0, table);
    else
        for (size_t i = first; i < words; i++) array[i] = table[i - first];
}

// These two lower `*first_bad` to the number of the first work-item that sees a difference.
// `words` is a multiple of 16: the host checks the end of every array itself.

kernel void compare_exactly(global const uint16 *array, ulong words, global const uint *table,
                            uint period, global uint *first_bad) {
    if (first_word() >= words) return;
    const uint16 differences = array[get_global_id(0)] ^ vload16(0, table + phase(period));
    const uint8 eight = differences.lo | differences.hi;
    const uint4 four = eight.lo | eight.hi;
    if ((four.x | four.y | four.z | four.w) && get_global_id(0) < *first_bad)
        atomic_min(first_bad, (uint)get_global_id(0));
}

kernel void compare_within(global const float16 *array, ulong words, global const float *table,
                           uint period, global uint *first_bad, global const float *tolerance) {
    if (first_word() >= words) return;
    const float16 error = array[get_global_id(0)] - vload16(0, table + phase(period));
    const float16 allowed = vload16(0, tolerance + phase(period));
    // A NaN is within nothing.
    if (!all((error <= allowed) & (-error <= allowed)) && get_global_id(0) < *first_bad)
        atomic_min(first_bad, (uint)get_global_id(0));
}
