<?xml version="1.0" encoding="utf-8"?>
<clpeak os="Linux x64">
  <platform name="Portable Computing Language">
    <device name="pthread-skylake-avx512-AMD EPYC" driver_version="3.1+debian" compute_units="2" clock_frequency="2596" clock_frequency_unit="MHz">
      <transfer_bandwidth unit="gbps">
        <enqueuewritebuffer>16.874</enqueuewritebuffer>
        <enqueuereadbuffer>14.5305</enqueuereadbuffer>
        <enqueuewritebuffer_nonblocking>15.2637</enqueuewritebuffer_nonblocking>
        <enqueuereadbuffer_nonblocking>16.5109</enqueuereadbuffer_nonblocking>
        <enqueuemapbuffer>3930.24</enqueuemapbuffer>
        <memcpy_from_mapped_ptr>15.7246</memcpy_from_mapped_ptr>
        <enqueueunmap>6555.2</enqueueunmap>
        <memcpy_to_mapped_ptr>15.3889</memcpy_to_mapped_ptr>
      </transfer_bandwidth>
      <kernel_launch_latency unit="us">34.1668</kernel_launch_latency>
    </device>
  </platform>
</clpeak>