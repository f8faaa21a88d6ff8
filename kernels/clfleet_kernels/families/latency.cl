// One cycle through all lines, in the order of a linear congruential generator, which no
// prefetcher follows. Each line's first word is the index of the next one's.
kernel void link(global uint *chain, uint lines, uint line_words, uint factor, uint increment) {
    const ulong line = get_global_id(0);
    chain[line * line_words] = (line * factor + increment) % lines * line_words;
}

// Untimed: leaves the caches as a chase that had run for long would. A group reads the lines in
// the chase's order, side by side; `factor` and `increment` leap over the other work-items' lines.
kernel void warm(global const uint *chain, global const uint *firsts, global uint *sink, uint lines,
                 uint line_words, uint factor, uint increment, uint rounds) {
    ulong line = firsts[get_local_id(0)];
    uint sum = 0;
    for (uint round = 0; round < rounds; round++) {
        sum += chain[line * line_words];
        line = (line * factor + increment) % lines;
    }
    sink[get_global_id(0)] = sum;
}

kernel void chase(global const uint *chain, global uint *end, uint at, uint rounds) {
    for (uint round = 0; round < rounds; round++) {
#pragma unroll
        for (int k = 0; k < HOPS; k++) at = chain[at];
    }
    *end = at;
}
