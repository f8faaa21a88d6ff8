// Waits for a number of the compute unit's own cycles, through NVIDIA's inline PTX.
kernel void wait_cycles(global uint *waited, uint cycles) {
    ulong start, now;
    asm volatile("mov.u64 %0, %%clock64;" : "=l"(start));
    do {
        asm volatile("mov.u64 %0, %%clock64;" : "=l"(now));
    } while (now - start < cycles);
    *waited = now - start;
}
