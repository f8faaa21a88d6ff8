// Keeps the device busy for a time that grows with `rounds`. The loops are nested because some
// drivers cut any one loop short.
kernel void spin(global uint *sink, uint rounds) {
    uint x = get_global_id(0) + 1;
    for (uint outer = 0; outer < rounds; outer++)
        for (uint inner = 0; inner < 256; inner++) x = (x ^ x >> 13) * 2654435761u + outer;
    sink[get_global_id(0)] = x;
}
