// The copy that comes naturally to a CPU programmer: each thread takes one contiguous chunk.
typedef struct {
    uint words[64];
} Record;

kernel void copy(global const Record *in, global Record *out, uint chunk) {
    const size_t first = get_global_id(0) * chunk;
    for (size_t i = first; i < first + chunk; i++) out[i] = in[i];
}
