// Reading a square matrix, with next to nothing written. Each element is a hash of its index, so
// the reader can check every one; it stores only where one differs. Every MARK-th element is
// planted inverted, and a reader that skips work misses some.

uint content(uint index) {
    const uint product = index * 2654435761u;
    return product ^ product >> 15;
}

kernel void plant(global uint *matrix) {
    const uint index = get_global_id(0);
    matrix[index] = index % MARK ? content(index) : ~content(index);
}

// The first word of `found` is for elements that are neither as they should be nor planted.
void inspect(uint value, uint index, global uint *found) {
    if (value != content(index)) found[value == ~content(index) ? index / MARK + 1 : 0] = index;
}

#define READER(name, ELEMENTS, QUALIFIER)                                                     \
    kernel void name(global const uint *QUALIFIER matrix, global uint *QUALIFIER found,       \
                     uint side) {                                                             \
        const uint first = get_global_id(1) * side + get_global_id(0) * ELEMENTS;             \
        _Pragma("unroll") for (uint k = 0; k < ELEMENTS; k++)                                 \
            inspect(matrix[(size_t)first + k], first + k, found);                             \
    }

READER(x1, 1, )
READER(x4, 4, )
READER(x1_restrict, 1, restrict)
READER(x4_restrict, 4, restrict)
