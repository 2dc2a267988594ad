"""What every kernel needs: array exchange, devices, threads, compilation and launch."""
