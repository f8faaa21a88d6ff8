"""The disposable process that loads one OpenCL driver. The daemon never imports this."""
